"""Turns an address into gRPC's terms, by the same rules as the command line."""

import ipaddress
import os
import re
import ssl
from pathlib import Path
from urllib.parse import quote

import grpc

StrPath = str | os.PathLike[str]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


class Endpoint:
    """Uses TLS beyond loopback, so that a token never crosses a network in the clear."""

    def __init__(self, address: str | None, token: str | None, tls_ca: StrPath | None) -> None:
        address = os.environ.get("PGRESIDUE_SERVER", "") if address is None else address
        token = os.environ.get("PGRESIDUE_TOKEN", "") if token is None else token
        tls_ca = os.environ.get("PGRESIDUE_TLS_CA", "") if tls_ca is None else tls_ca
        if not address:
            raise ValueError("give an address, set PGRESIDUE_SERVER, or use Client.local()")
        if not re.fullmatch(r"[!-~]*", token):
            raise ValueError("the token holds characters that no token has, such as a line end")

        self.address = address
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self.credentials: grpc.ChannelCredentials | None = None
        self.options = [
            ("grpc.max_receive_message_length", 256 << 20),
            ("grpc.keepalive_time_ms", 30_000),
            ("grpc.http2.max_pings_without_data", 0),
            ("grpc.initial_reconnect_backoff_ms", 200),
            ("grpc.max_reconnect_backoff_ms", 2_000),
            ("grpc.use_local_subchannel_pool", 1),
        ]
        if unix := re.fullmatch(r"unix:(?://(?=/))?(.+)", address):
            self.target = "unix:" + quote(os.path.abspath(unix[1]))
            return
        tcp = re.fullmatch(r"(tls://)?(\[[^\]/]+\]|[^:/@\s]+):([0-9]{1,5})", address)
        if not tcp or int(tcp[3]) > 65535:
            raise ValueError("the address must be unix:PATH, HOST:PORT or tls://HOST:PORT")
        self.target = f"dns:///{tcp[2]}:{tcp[3]}"
        if _is_loopback(tcp[2]):
            self.options.append(("grpc.enable_http_proxy", 0))
        if tcp[1] or tls_ca or not _is_loopback(tcp[2]):
            # By itself, gRPC would trust a list of its own and not the machine's.
            tls_ca = (
                tls_ca
                or os.environ.get("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")
                or ssl.get_default_verify_paths().cafile
            )
            roots = Path(tls_ca).read_bytes() if tls_ca else None
            if roots is not None and b"CERTIFICATE-----" not in roots:
                raise ValueError(f"{tls_ca} holds no PEM certificate")
            self.credentials = grpc.ssl_channel_credentials(roots)
