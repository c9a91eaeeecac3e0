"""Lays out a folder that runs pgresidue without the toolchain: bundle.py EXECUTABLE FOLDER."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
TOOLCHAIN = Path(os.environ["PGRESIDUE_TOOLCHAIN"])
# With these, a build of PostgreSQL and its sandbox need only a C compiler and Perl of the machine.
TOOLS = ("psql", "pgbench", "pg_restore", "make", "patch", "bison", "flex", "m4", "bwrap")
HEADER_ONLY = ("cli11", "cpp-httplib", "tomlplusplus")
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|resolv|util)\.so\.\d+")

# conda writes its prefix into programs and libraries. These paths get the machine's own
# counterpart; the rest, for plug-ins and OpenSSL's configuration, must load nothing.
COUNTERPARTS = {
    b"/ssl/certs": b"/etc/ssl/certs",
    b"/ssl/cert.pem": b"/etc/ssl/cert.pem",
    b"/etc": b"/etc",
    b"/bin/m4": b"m4",
}
NOWHERE = b"/dev/null"


def output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env={}).stdout


def libraries(program: Path) -> dict[str, Path]:
    """All that the program loads besides glibc, by the name that it asks for."""
    found = {}
    for name, path in re.findall(r"(\S+) => (\S+)", output("/usr/bin/ldd", program)):
        if Path(path).resolve().is_relative_to(TOOLCHAIN.resolve()):
            found[name] = Path(path).resolve()
        elif not GLIBC.fullmatch(name):
            sys.exit(f"{program} needs {name}, which is in neither the toolchain nor glibc")
    return found


def without_prefix(content: bytes) -> bytes:
    """Rewrites the C strings that hold the toolchain's path, and moves nothing else."""
    prefix = bytes(TOOLCHAIN)

    def rewrite(match: re.Match[bytes]) -> bytes:
        string = match[0]
        if counterpart := COUNTERPARTS.get(string.removeprefix(prefix)):
            return counterpart.ljust(len(string), b"\0")
        # The end must stay where it is: the linker lets "optional" share ".../include/optional".
        return string.replace(prefix, NOWHERE.ljust(len(prefix), b"/"))

    return re.sub(re.escape(prefix) + rb"[^\0]*", rewrite, content)


def place(source: Path, copy: Path, run_path: str) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    # A copy, since the toolchain's files are hard links into conda's cache.
    shutil.copyfile(source, copy)
    copy.chmod(0o755)
    output(TOOLCHAIN / "bin/x86_64-conda-linux-gnu-strip", "--strip-debug", copy)
    # Unlike a RUNPATH, an RPATH wins over the LD_LIBRARY_PATH that a server under test may need.
    output(TOOLCHAIN / "bin/patchelf", "--force-rpath", "--set-rpath", run_path, copy)
    copy.write_bytes(without_prefix(copy.read_bytes()))


def packages_of(files: set[Path]) -> list[dict[str, Any]]:
    """conda's records of the packages that hold the files, or that are compiled in."""
    wanted = {str(file.resolve().relative_to(TOOLCHAIN.resolve())) for file in files}
    packages = []
    for record in sorted(TOOLCHAIN.glob("conda-meta/*.json")):
        package = json.loads(record.read_text())
        if package["name"] in HEADER_ONLY or wanted.intersection(package["files"]):
            packages.append(package)
            wanted.difference_update(package["files"])
    if wanted:
        sys.exit(f"no package holds {sorted(wanted)}, so their licences are unknown")
    return packages


def add_licences(packages: list[dict[str, Any]], folder: Path) -> None:
    lines = ["package\tversion\tconda-forge build\tlicence"]
    for package in packages:
        name = package["name"]
        lines.append("\t".join(package[key] for key in ("name", "version", "build", "license")))
        info = Path(package["extracted_package_dir"]) / "info"
        if not info.is_dir():
            sys.exit(f"conda's cache has lost the licence of {name}; remove {TOOLCHAIN} and retry")
        # The recipe says where the source is, and holds the patches to it.
        for part in ("licenses", "recipe"):
            if (info / part).is_dir():
                shutil.copytree(info / part, folder / name / part, ignore_dangling_symlinks=True)
        texts = [file for file in package["files"] if file.startswith("share/licenses/")]
        for file in texts:
            (folder / name / "licenses").mkdir(parents=True, exist_ok=True)
            shutil.copy(TOOLCHAIN / file, folder / name / "licenses")
    # The one library that is not conda's: bazel/install-pg-query builds it.
    shutil.copytree(TOOLCHAIN / "share/licenses/libpg_query", folder / "libpg_query/licenses")
    lines.append("libpg_query\t17-6.1.0\t\tBSD-3-Clause")
    (folder / "bundled.tsv").write_text("\n".join([*lines, ""]))


def main(executable: Path, folder: Path) -> None:
    programs = {tool: TOOLCHAIN / "bin" / tool for tool in TOOLS}
    programs["bison.real"] = programs.pop("bison")
    borrowed = set(programs.values())
    programs["pgresidue"] = executable
    needed: dict[str, Path] = {}
    for name, program in programs.items():
        needed |= libraries(program)
        place(program, folder / "libexec/bin" / name, "$ORIGIN/../../lib")
    if any(name.startswith("liblzo") for name in needed):
        sys.exit("libarchive loads LZO, which is under the GPL; use its lgpl build")
    for name, library in needed.items():
        place(library, folder / "lib" / name, "$ORIGIN")
    shutil.copytree(TOOLCHAIN / "share/bison", folder / "libexec/bison")
    shutil.copy(HERE / "bison", folder / "libexec/bin")
    (folder / "bin").mkdir()
    shutil.copy(HERE / "launcher", folder / "bin/pgresidue")
    add_licences(packages_of(borrowed | set(needed.values())), folder / "third-party")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
