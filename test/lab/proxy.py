"""An HTTPS proxy on loopback in front of the lab's API server, which fails as a test tells it to.

Each request is shown to the rules in force, newest first. A rule returns True once it has dealt
with the request. What no rule takes is relayed.
"""

from __future__ import annotations

import base64
import json
import socket
import socketserver
import ssl
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlsplit

from .api import Api
from .objects import Object

Rule = Callable[["Request"], bool]

_REQUEST_HEADERS = ("Accept", "Authorization", "Content-Type", "User-Agent")
_REPLY_HEADERS = ("Content-Type", "Date", "Retry-After")


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, api: Api, pki: Path) -> None:
        """Relays to the server of `api`, under the certificate in the folder `pki`."""
        super().__init__(("127.0.0.1", 0), Request)
        self.api = api
        self.port = self.server_address[1]
        self.rules: list[Rule] = []
        self.connections: set[Request] = set()
        self.errors: list[str] = []  # raised by rules
        self.present(pki)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def present(self, pki: Path) -> None:
        """Hangs up on everyone, and goes on under the certificate in this folder."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(pki / "tls.crt", pki / "tls.key")
        self.tls = tls
        for connection in list(self.connections):
            connection.hang_up()

    @contextmanager
    def ruled_by(self, rule: Rule) -> Iterator[None]:
        self.rules.append(rule)
        try:
            yield
        finally:
            self.rules.remove(rule)

    def watches(self, resource: str | None = None) -> list[Request]:
        """Those that are open now, of one resource such as `pods`, or all."""
        return [c for c in list(self.connections) if c.streams and resource in (None, c.resource)]

    def finish_request(self, request: Any, client_address: Any) -> None:
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Either side may go at any moment, and the other then sees its connection close.
        with (
            suppress(OSError, HTTPException),
            self.tls.wrap_socket(request, server_side=True) as secured,
        ):
            Request(secured, client_address, self)

    def handle_error(self, request: Any, client_address: Any) -> None:
        self.errors.append(traceback.format_exc())

    def close(self) -> None:
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            connection.hang_up()


class Request(BaseHTTPRequestHandler):
    """One connection, and the request that it carries now."""

    protocol_version = "HTTP/1.1"
    server: Proxy

    resource = ""  # such as `pods`; a subresource is not named
    namespace: str | None = None
    name: str | None = None
    body: Any = None
    is_watch = False
    streams = False  # it is a watch that the server has accepted

    def setup(self) -> None:
        super().setup()
        self._upstream = HTTPSConnection(self.server.api.address, context=self.server.api.tls)
        self._lock = threading.Lock()
        self._muted = False
        self.server.connections.add(self)

    def finish(self) -> None:
        self.server.connections.discard(self)
        self._upstream.close()
        super().finish()

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def serve(self) -> None:
        self._data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.body = json.loads(self._data) if self._data else None
        url = urlsplit(self.path)
        parts = url.path.split("/")[3 if url.path.startswith("/api/") else 4 :]
        self.namespace = None
        if len(parts) > 2 and parts[0] == "namespaces":
            _, self.namespace, *parts = parts
        self.resource = parts[0]
        self.name = parts[1] if len(parts) > 1 else None
        if self.command == "POST":
            self.name = self.body.get("metadata", {}).get("name")
        self.is_watch = "watch" in parse_qs(url.query)
        self.edit: Callable[[bytes], bytes] = lambda text: text
        if not any(rule(self) for rule in reversed(list(self.server.rules))):
            self.relay()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    @property
    def is_write(self) -> bool:
        """Anything but a read or the Lease."""
        return self.command != "GET" and self.resource != "leases"

    @property
    def token(self) -> str:
        return self.headers.get("Authorization", "").removeprefix("Bearer ")

    @property
    def pod(self) -> str:
        """The name of the pod that its token is bound to."""
        claims = json.loads(base64.urlsafe_b64decode(self.token.split(".")[1] + "=="))
        return str(claims["kubernetes.io"]["pod"]["name"])

    # What a rule can do with a request.

    def relay(self) -> bool:
        """The reply's body, or each event of a watch, passes through `edit`."""
        reply = self._ask_server()
        headers = {key: value for key in _REPLY_HEADERS if (value := reply.getheader(key))}
        if not self.is_watch or reply.status != HTTPStatus.OK:
            self._answer(reply.status, headers, self.edit(reply.read()))
            return True

        self._write(_head(reply.status, {**headers, "Transfer-Encoding": "chunked"}))
        self.streams = True
        for event in reply:
            if text := self.edit(event):
                self._write(_chunk(text))
        self.streams = False
        self._write(_chunk(b""))
        return self.swallow() if self._muted else True

    def refuse(self, code: int, retry_after: int | None = None) -> bool:
        headers = {"Content-Type": "application/json"}
        if retry_after:
            headers["Retry-After"] = str(retry_after)
        self._answer(code, headers, json.dumps(_status(code)).encode())
        return True

    def lose_reply(self) -> bool:
        """Lets it through and hangs up. False if the server refused it: that is delivered."""
        reply = self._ask_server()
        text = reply.read()
        if reply.status >= HTTPStatus.MULTIPLE_CHOICES:
            self._answer(reply.status, {"Content-Type": "application/json"}, text)
            return False
        self.hang_up()
        return True

    def swallow(self) -> bool:
        """Says nothing, until the client gives up."""
        self.rfile.read()
        self.close_connection = True
        return True

    # What a test can do to an open watch.

    def stall(self) -> None:
        """Nothing more arrives, not even the end, and the connection stays up."""
        self._muted = True

    def expire(self) -> None:
        """Ends it as the server ends one that is too far behind."""
        event = json.dumps({"type": "ERROR", "object": _status(HTTPStatus.GONE)})
        with suppress(OSError):
            self._write(_chunk(event.encode() + b"\n") + _chunk(b""))
        self.hang_up()

    def break_off(self, event: bytes) -> bytes:
        """For `edit`: sends half of the event, and hangs up."""
        self._write(_chunk(event[: len(event) // 2]))
        self.hang_up()
        return b""

    def hang_up(self) -> None:
        self.close_connection = True
        self.streams = False
        with self._lock, suppress(OSError):
            socket.socket.shutdown(self.connection, socket.SHUT_RDWR)

    def _ask_server(self) -> HTTPResponse:
        headers = {key: self.headers[key] for key in _REQUEST_HEADERS if key in self.headers}
        self._upstream.request(self.command, self.path, self._data or None, headers)
        return self._upstream.getresponse()

    def _answer(self, code: int, headers: dict[str, str], body: bytes) -> None:
        self._write(_head(code, {**headers, "Content-Length": str(len(body))}) + body)

    def _write(self, data: bytes) -> None:
        with self._lock:
            if not self._muted:
                self.connection.sendall(data)


def _head(code: int, headers: dict[str, str]) -> bytes:
    lines = [f"HTTP/1.1 {code} {HTTPStatus(code).phrase}", *map(": ".join, headers.items())]
    return "\r\n".join([*lines, "", ""]).encode()


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def _status(code: int) -> Object:
    reason = HTTPStatus(code).phrase.replace(" ", "")
    head = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": int(code)}
    return {**head, "reason": reason, "message": f"the lab's proxy answers {code}"}
