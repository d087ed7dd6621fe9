"""An archiver that serves one namespace of the lab, through a relay where a test can step in."""

import json
import os
import signal
import ssl
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from lab import NAMESPACE, PROJECT, Api, ApiError, Lab, Object, dig, manifest
from lab.addresses import free_port

KINDS = ("StartReceipt", "ReclaimReceipt")
MARKED = "reclaimd.io/marked-at"
SEAL, SEGMENT = "reclaimd.io/seal", "reclaimd.io/segment"

PRUNE = ("--keep", "0")

# An archive of format 1.
FIXTURE = PROJECT / "test/fixtures/0.1.0/archive"
STORE, KEYS = FIXTURE / "segments", FIXTURE / "keys.pub"
SEGMENTS = sorted(STORE.glob("*.jsonl"))
VERIFY = ("verify-receipts", "--public-key", KEYS)

Result = subprocess.CompletedProcess[str]
Send = Callable[[], tuple[int, Object]]
Hook = Callable[[str, str, Send], tuple[int, Object]]


def offline(
    *arguments: str | Path, status: int = 0, stdin: str = "", env: dict[str, str] | None = None
) -> Result:
    """Runs the plugin as a customer would, with no cluster."""
    result = subprocess.run(
        ["kubectl-reclaim", *map(str, arguments)],
        env={"PATH": os.environ["PATH"], "KUBECONFIG": os.devnull, **(env or {})},
        input=stdin,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == status, f"{arguments}\n{result.stdout}\n{result.stderr}"
    return result


def lines_of(text: str) -> list[Object]:
    return [json.loads(line) for line in text.split("\n") if line]


def uids(records: list[Object]) -> list[str]:
    """Of the receipts among them, sorted, with any repeats."""
    return sorted(each["metadata"]["uid"] for each in records if each["kind"] in KINDS)


def scrape(host: str, port: int, path: str) -> tuple[int, str]:
    connection = HTTPConnection(host, port, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except ConnectionError:
        return 0, ""
    finally:
        connection.close()


@contextmanager
def serving(
    handler: type[BaseHTTPRequestHandler], tls: ssl.SSLContext | None = None
) -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class Handler(BaseHTTPRequestHandler):
    def body(self) -> bytes:
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, status: int, body: str) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextmanager
def relay(api: Api, hook: Hook) -> Iterator[str]:
    """The hook gets each request's method and path, and a function that sends it on."""

    class Relay(Handler):
        def do_GET(self) -> None:
            body = json.loads(self.body() or "null")
            kind = self.headers.get("Content-Type", "application/json")

            def send() -> tuple[int, Object]:
                try:
                    return 200, api.request(self.command, self.path, body, kind)
                except ApiError as error:
                    return error.code, {"message": error.message}

            status, answer = hook(self.command, self.path, send)
            self.reply(status, json.dumps(answer))

        do_PATCH = do_DELETE = do_GET

    with serving(Relay) as url:
        yield url


class Archiver:
    def __init__(self, api: Api, kubeconfig: Path, namespace: str, folder: Path) -> None:
        self.api, self.namespace, self.folder = api, namespace, folder
        self.kubeconfig = kubeconfig
        self.store = folder / "store"
        self.location = str(self.store)
        self.key, self.public_key = folder / "seal.key", folder / "seal.pub"
        self.env: dict[str, str] = {}
        self.port = 0
        offline("keygen", folder / "seal")

    def add(self, name: str, kind: str = "StartReceipt", **fields: Any) -> Object:
        """A finished receipt. It is of no workload that exists, so reclaimd leaves it alone."""
        spec = {"clusterQueue": self.namespace, "workload": {"uid": f"{self.namespace}-{name}"}}
        fields = {"spec": spec, "status": {"message": 'naïve <"&>\u2028'}, **fields}
        return self.api.create(
            manifest("reclaimd.io/v1alpha1", kind, name, self.namespace, **fields)
        )

    def edit(self, receipt: Object, patch: Object) -> Object:
        return self.api.patch(receipt["kind"], dig(receipt, "metadata.name"), self.namespace, patch)

    def restore(self, backup: Object) -> Object:
        """In place of any receipt of that name, and with a new uid."""
        meta = backup["metadata"]
        self.api.delete(backup["kind"], meta["name"], self.namespace)
        kept = {key: meta.get(key) for key in ("namespace", "name", "labels", "annotations")}
        return self.api.create({**backup, "metadata": kept})

    def in_cluster(self, labels: str = "") -> list[Object]:
        return [
            each for kind in KINDS for each in self.api.list(kind, self.namespace, labels=labels)
        ]

    def in_segments(self) -> list[Object]:
        """Every line, read without the product's help."""
        return [
            line
            for path in sorted(self.store.glob("*.jsonl"))
            for line in lines_of(path.read_text())
        ]

    def exported(self) -> list[Object]:
        return lines_of(
            offline("export", "-", "--no-cluster", "--archive", self.location, env=self.env).stdout
        )

    def verify(self, *flags: str | Path, status: int = 0) -> Object:
        command = ("verify-receipts", "--public-key", self.public_key, self.location, "-ojson")
        return dict(json.loads(offline(*command, *flags, status=status, env=self.env).stdout))

    def start(self, *flags: str, server: str = "", **options: Any) -> subprocess.Popen[str]:
        kubeconfig = self._kubeconfig_for(server) if server else self.kubeconfig
        store = [] if "--discard" in flags else ["--store", self.location, "--key", str(self.key)]
        return subprocess.Popen(
            [
                *("reclaimd", "archive", "--kubeconfig", kubeconfig, "--namespace", NAMESPACE),
                *("--only-namespaces", self.namespace, *store, *flags),
            ],
            env={"PATH": os.environ["PATH"], **self.env},
            text=True,
            **options,
        )

    def once(self, *flags: str, status: int = 0, **options: Any) -> str:
        """Makes one pass, and returns its log."""
        with self.start("--once", *flags, stderr=subprocess.PIPE, **options) as process:
            log = process.communicate()[1]
        assert process.returncode == status, log
        return log

    @contextmanager
    def running(self, *flags: str, server: str = "") -> Iterator[None]:
        self.port = free_port()
        listen = ("--listen", f"127.0.0.1:{self.port}", "--interval", "200ms")
        with self.start(*listen, *flags, server=server) as process:
            try:
                yield
            finally:
                process.send_signal(signal.SIGTERM)
        assert process.returncode == 0

    def get(self, path: str) -> tuple[int, str]:
        return scrape("127.0.0.1", self.port, path)

    def metric(self, series: str) -> float:
        samples = dict(line.rsplit(" ", 1) for line in self.get("/metrics")[1].splitlines())
        return float(samples[f"reclaimd_archive_{series}"])

    def _kubeconfig_for(self, server: str) -> Path:
        config = {
            "clusters": [{"name": "relay", "cluster": {"server": server}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
            "current-context": "relay",
        }
        path = self.folder / "relay.kubeconfig"
        path.write_text(json.dumps(config))
        return path


@contextmanager
def archiver_in(lab: Lab, folder: Path) -> Iterator[Archiver]:
    """With a namespace of its own, which stays: deleting one costs more than a test does."""
    name = f"archive-{os.urandom(4).hex()}"
    lab.api.create(manifest("v1", "Namespace", name))
    try:
        yield Archiver(lab.api, lab.kubeconfig, name, folder)
    finally:
        for kind in KINDS:
            lab.api.delete(kind, None, name)
