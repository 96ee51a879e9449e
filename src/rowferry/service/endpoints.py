"""Serves /healthz, /livez and /metrics."""

import json
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from rowferry.errors import ConfigError

Address = tuple[str, int]
Probe = Callable[[], tuple[bool, Mapping[str, Any]]]  # whether all is well, and the details

_SECONDS_FOR_A_REQUEST = 10


def address_in(text: str) -> Address:
    try:
        parts = urlsplit(f"//{text}")
        if parts.hostname and parts.port is not None and parts.netloc == text:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise ConfigError(f"--listen takes a host and a port, as in 127.0.0.1:9464, and not '{text}'.")


@contextmanager
def serving(address: Address, probes: Mapping[str, Probe], registry: CollectorRegistry) -> Iterator[int]:
    """Yields the port."""

    class Handler(BaseHTTPRequestHandler):
        timeout = _SECONDS_FOR_A_REQUEST

        def do_GET(self) -> None:
            self.wfile.write(self._send_head())

        def do_HEAD(self) -> None:
            self._send_head()

        def log_message(self, *_: Any) -> None:
            """A probe every few seconds would drown the log."""

        def _send_head(self) -> bytes:
            status, content_type, body = _answer(urlsplit(self.path).path, probes, registry)
            self.send_response(status)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET

        def handle_error(self, *_: Any) -> None:
            """A client that hangs up is no news."""

    try:
        server = Server(address, Handler)
    except OSError as error:
        raise ConfigError(f"Cannot listen on {address[0]}:{address[1]}: {error}. Give --listen another.") from None
    with server:
        threading.Thread(target=server.serve_forever, name="rowferry-endpoints", daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


def _answer(path: str, probes: Mapping[str, Probe], registry: CollectorRegistry) -> tuple[HTTPStatus, str, bytes]:
    if path == "/metrics":
        return HTTPStatus.OK, CONTENT_TYPE_LATEST, generate_latest(registry)
    if path not in probes:
        return HTTPStatus.NOT_FOUND, "text/plain", f"Try {', '.join(probes)} or /metrics.\n".encode()
    is_well, details = probes[path]()
    status = HTTPStatus.OK if is_well else HTTPStatus.SERVICE_UNAVAILABLE
    return status, "application/json", f"{json.dumps(details)}\n".encode()
