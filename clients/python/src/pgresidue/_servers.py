"""What every request says of its servers, in the words of the command line's flags."""

import io
import os
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TypedDict

from pgresidue import v1
from pgresidue._endpoint import StrPath

_SECRET_FILES = {"sslrootcert", "sslcrl", "sslcert", "sslkey"}


class Servers(TypedDict, total=False):
    """What every request takes, beside its own arguments."""

    # The target. A source is a version, a folder or GIT_URL#REF. Sources, prefixes and extensions
    # are on the service's host. A DSN is libpq's parameters, with this machine's certificate files.
    postgres: str | None
    install: StrPath | None
    dsn: Mapping[str, str] | None
    named_target: str
    ref: str
    # The baseline: the merge base of a ref and the git source, or a server of its own.
    base: str
    baseline_postgres: str | None
    baseline_install: StrPath | None
    baseline_dsn: Mapping[str, str] | None
    # Files here, sent with the request. `patches` takes folders too, and `setup_sql` dumps.
    patches: Iterable[StrPath]
    setup_sql: Iterable[StrPath]
    known: Iterable[StrPath]
    expect: Iterable[StrPath]
    no_patch: bool
    gate: bool
    seeded_fault: str
    sanitize: bool
    disposable: bool
    # Of the target alone, and of both sides.
    settings: Mapping[str, str] | None
    shared_settings: Mapping[str, str] | None
    configure_args: Iterable[str]
    initdb_args: Iterable[str]
    extensions: Iterable[str]
    session_sql: Iterable[str]
    table_am: str
    labels: Mapping[str, str] | None
    exclusive: bool


def words(values: Iterable[str]) -> list[str]:
    if isinstance(values, str):
        raise TypeError(f"a list is needed, not the string {values!r}")
    return list(values)


def settings(values: Mapping[str, str] | None) -> list[v1.Setting]:
    return [v1.Setting(name=name, value=value) for name, value in (values or {}).items()]


def _paths(paths: Iterable[StrPath]) -> list[Path]:
    if isinstance(paths, str):
        raise TypeError("patches, known and the like must be lists of files")
    return [Path(path) for path in paths]


def files(paths: Iterable[StrPath], absolute: bool = False) -> list[v1.File]:
    return [
        v1.File(name=os.path.abspath(path) if absolute else path.name, content=path.read_bytes())
        for path in _paths(paths)
    ]


def sql_files(paths: Iterable[StrPath]) -> list[v1.File]:
    """Each file, and the *.sql files of each folder in the order of their names."""
    chosen = []
    for path in _paths(paths):
        found = sorted(filter(Path.is_file, path.glob("[!.]*.sql"))) if path.is_dir() else [path]
        if not found:
            raise ValueError(f"{path} holds no .sql file")
        chosen += found
    return files(chosen, absolute=True)


def _packed(path: Path) -> v1.File:
    """A folder goes as an archive, so that the service chooses among its files."""
    if not path.is_dir():
        return files([path])[0]
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in filter(Path.is_file, sorted(path.iterdir())):
            archive.write(file, file.name)
    return v1.File(name=path.resolve().name, content=packed.getvalue())


def _location(source: str) -> str:
    is_path = not source.isdigit() and os.path.exists(source.partition("#")[0])
    return os.path.abspath(source) if is_path else source


def _server(
    source: str | None, install: StrPath | None, dsn: Mapping[str, str] | None
) -> v1.ServerSpec | None:
    if "" in (source, install):
        raise ValueError("the target or baseline is an empty string")
    if sum(each is not None for each in (source, install, dsn)) > 1:
        raise ValueError("give only one of postgres, install and dsn for a side")
    if source is not None:
        return v1.ServerSpec(source=_location(source))
    if install is not None:
        return v1.ServerSpec(install=os.path.abspath(install))
    if dsn is None:
        return None
    connection = v1.Connection()
    for keyword, value in dsn.items():
        if keyword in _SECRET_FILES and value != "system":
            connection.secrets[keyword] = Path(value).read_text()
        elif "password" in keyword:
            connection.secrets[keyword] = value
        else:
            connection.parameters[keyword] = value
    return v1.ServerSpec(dsn=connection)


def request(spec: v1.RunSpec, servers: Servers) -> v1.Run:
    if unknown := servers.keys() - Servers.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    target = _server(servers.get("postgres"), servers.get("install"), servers.get("dsn"))
    if target is not None and servers.get("named_target"):
        raise ValueError("give only one of postgres, install, dsn and named_target")
    fault = servers.get("seeded_fault")
    subject = v1.Subject(
        target=target,
        baseline=_server(
            servers.get("baseline_postgres"),
            servers.get("baseline_install"),
            servers.get("baseline_dsn"),
        ),
        base_ref=servers.get("base", ""),
        patches=[v1.Patch(file=_packed(path)) for path in _paths(servers.get("patches", ()))],
        setup_sql=map(_packed, _paths(servers.get("setup_sql", ()))),
        no_patch=servers.get("no_patch", False),
        gate=servers.get("gate", False),
        seeded_faults=bool(fault),
        sanitize=servers.get("sanitize", False),
        disposable=servers.get("disposable", False),
        target_settings=settings(servers.get("settings"))
        + settings({"seeded_fault": fault} if fault else None),
        shared_settings=settings(servers.get("shared_settings")),
        configure_args=words(servers.get("configure_args", ())),
        initdb_args=words(servers.get("initdb_args", ())),
        extensions=map(_location, words(servers.get("extensions", ()))),
        session_sql=words(servers.get("session_sql", ())),
        table_am=servers.get("table_am", ""),
    )
    if subject.ByteSize():
        spec.subject.CopyFrom(subject)
    spec.known_files.extend(files(servers.get("known", ())))
    spec.expect_files.extend(files(servers.get("expect", ())))
    return v1.Run(
        spec=spec,
        named_target=servers.get("named_target", ""),
        ref=servers.get("ref", ""),
        labels=servers.get("labels"),
        exclusive=servers.get("exclusive", False),
    )
