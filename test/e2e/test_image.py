"""`make image`: umoci unpacks it, and its programs run there as the chart's user."""

import json
import os
import shlex
import socket
import ssl
import struct
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import BaseRequestHandler, BaseServer, UDPServer

import pytest
from release import (
    PROGRAMS,
    VERSION,
    Result,
    carry_out_a_recall,
    made_once,
    make_from_built,
    only,
    output,
)

from lab import NAMESPACE, PROJECT, Lab, Object, wait_for
from lab.addresses import free_port, pod_addresses
from lab.image import PATH, USER

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")

BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
HOST = "api.example.test"


@pytest.fixture
def image(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Holds the archive, its layout, and the bundle that umoci makes of that."""

    def fill(folder: Path) -> None:
        make_from_built("image", f"DIST={folder}")
        (folder / "layout").mkdir()
        output("tar", "-xf", only(folder, "*.oci.tar"), "-C", folder / "layout")
        rootless = ["--rootless"] if os.geteuid() else []
        output("umoci", "unpack", *rootless, f"--image=layout:{VERSION}", "bundle", cwd=folder)

    return made_once(tmp_path_factory, "image", fill)


@pytest.fixture
def root(image: Path, tmp_path: Path) -> Path:
    """A copy of its own, since a test adds mount points."""
    output("cp", "-al", image / "bundle/rootfs", tmp_path / "root")
    return tmp_path / "root"


def enter(root: Path, mounts: dict[str, Path | str]) -> list[str]:
    pairs = (f"{source}:{target}" for target, source in mounts.items())
    python = ["env", f"PYTHONPATH={PROJECT / 'test'}", sys.executable]
    return [*python, "-m", "lab.image", str(root), *pairs, "--"]


def run_in(root: Path, mounts: dict[str, Path | str], *command: str) -> Result:
    kept = {name: os.environ[name] for name in ("PATH", "PYTHONPYCACHEPREFIX")}
    whole = [*enter(root, mounts), *command]
    return subprocess.run(whole, env=kept, capture_output=True, text=True)


def volume(folder: Path) -> Path:
    """Open to all, as an emptyDir is."""
    folder.mkdir()
    folder.chmod(0o777)
    return folder


def user_of(pid: int) -> set[int]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {int(n) for line in lines if line[:4] in ("Uid:", "Gid:") for n in line.split()[1:]}


def test_the_image_is_what_the_containerfile_describes(image: Path) -> None:
    def blob(descriptor: Object) -> Object:
        path = image / "layout/blobs" / descriptor["digest"].replace(":", "/")
        return dict(json.loads(path.read_text()))

    (manifest,) = json.loads((image / "layout/index.json").read_text())["manifests"]
    config = blob(blob(manifest)["config"])["config"]
    stated = (PROJECT / "deploy/Containerfile").read_text().partition("FROM scratch\n")[2]

    assert (config["User"], config["Env"]) == (f"{USER}:{USER}", [f"PATH={PATH}"])
    assert stated.splitlines()[1:] == [
        f"USER {config.pop('User')}",
        *(f"ENV {variable}" for variable in config.pop("Env")),
        f"ENTRYPOINT {json.dumps(config.pop('Entrypoint'))}",
        *(f"LABEL {name}={value}" for name, value in config.pop("Labels").items()),
    ]
    assert config == {}


def test_it_has_the_programs_no_other_and_the_public_authorities(root: Path) -> None:
    files = [path for path in root.rglob("*") if path.is_file()]
    runnable = [path.name for path in files if path.stat().st_mode & 0o111]
    own = [name for name in runnable if not name.startswith("ld-linux")]
    assert sorted(own) == sorted([*PROGRAMS, "criu", "loader"])
    assert {path.stat().st_mode & 0o7777 for path in root.rglob("*")} == {0o644, 0o755}

    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trust.load_verify_locations(root / BUNDLE[1:])
    assert trust.cert_store_stats()["x509_ca"] > 50


def test_it_is_built_again_to_the_byte(image: Path, tmp_path: Path) -> None:
    make_from_built("image", f"DIST={tmp_path}", umask=0o077)
    output("cmp", only(image, "*.oci.tar"), only(tmp_path, "*.oci.tar"))


@needs_root
def test_each_program_runs_there_and_the_agent_installs_itself(root: Path, tmp_path: Path) -> None:
    for program in PROGRAMS:
        assert run_in(root, {}, program, "--version").stdout == f"{program} {VERSION}\n"

    shared = volume(tmp_path / "shared")
    result = run_in(root, {"/reclaim": shared}, "reclaim-agent", "install", "/reclaim")
    assert (result.returncode, result.stderr) == (0, "")
    assert (shared / "reclaim-agent").stat().st_uid == USER
    assert (shared / "lib/libm.so.6").exists()  # for the GPU's driver
    assert output(shared / "reclaim-agent", "--version") == f"reclaim-agent {VERSION}\n"


@needs_root
def test_the_canary_finds_a_driver_that_is_added_as_the_nvidia_toolkit_does(root: Path) -> None:
    """The stand-in has no function, so the canary gets as far as to miss the first."""
    assert "cannot open shared object" in str(run_in(root, {}, "reclaim-agent", "canary"))
    (root / "driver").mkdir()
    needs = ["-Wl,--no-as-needed,-soname,libcuda.so.1", "-lm", "-l:libdl.so.2", "-l:librt.so.1"]
    output("cc", "-shared", "-xc", "/dev/null", *needs, "-o", root / "driver/libcuda.so.550")
    (root / "etc/ld.so.conf.d/nvidia.conf").write_text("/driver\n")
    output("/sbin/ldconfig", "-r", root)
    output("chmod", "-R", "a+rX", root / "driver")
    assert "libcuda.so.1 has no cu" in str(run_in(root, {}, "reclaim-agent", "canary"))


class Resolver(BaseRequestHandler):
    """Every name has the address 127.0.0.1, and no other record."""

    def handle(self) -> None:
        query, channel = self.request
        question = query[12 : query.index(0, 12) + 5]
        record = struct.pack(">HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton("127.0.0.1")
        answer = record if question.endswith(b"\0\1\0\1") else b""
        header = query[:2] + struct.pack(">5H", 0x8180, 1, bool(answer), 0, 0)
        channel.sendto(header + question + answer, self.client_address)


class EmptyCluster(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", "29")
        self.end_headers()
        self.wfile.write(b'{"metadata": {}, "items": []}')

    def log_message(self, format: str, *arguments: object) -> None:
        pass


@contextmanager
def serving(server: BaseServer) -> Iterator[None]:
    with server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def write_kubeconfig(path: Path, cluster: Object, user: Object) -> None:
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    path.write_text(json.dumps(config))
    path.chmod(0o644)


@needs_root
def test_a_host_is_found_by_dns_and_trusted_by_the_bundle(root: Path, tmp_path: Path) -> None:
    key, certificate, resolv = (tmp_path / name for name in ("key", "crt", "resolv.conf"))
    output(
        *("openssl", "req", "-x509", "-nodes", "-newkey", "ed25519", "-subj", f"/CN={HOST}"),
        *("-addext", f"subjectAltName=DNS:{HOST}", "-keyout", key, "-out", certificate),
    )
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    api = HTTPServer(("127.0.0.1", 0), EmptyCluster)
    api.socket = tls.wrap_socket(api.socket, server_side=True)
    write_kubeconfig(tmp_path / "config", {"server": f"https://{HOST}:{api.server_port}"}, {})
    address = next(pod_addresses())
    resolv.write_text(f"nameserver {address}\n")
    output("chmod", "644", resolv, certificate)

    mounts: dict[str, Path | str] = {"/etc/resolv.conf": resolv, "/config": tmp_path / "config"}
    status = ("kubectl-reclaim", "status", "--kubeconfig=/config")
    with serving(UDPServer((address, 53), Resolver)), serving(api):
        assert "self-signed certificate" in run_in(root, mounts, *status).stderr
        trusted = run_in(root, mounts | {BUNDLE: certificate}, *status)
    assert (trusted.returncode, trusted.stderr) == (0, "")


@needs_root
def test_the_controller_there_logs_in_as_a_pod_does_and_stands_by(
    lab: Lab, root: Path, tmp_path: Path
) -> None:
    lab.reclaimd.wait_for_leader()
    account = volume(tmp_path / "account")
    (account / "token").write_text(lab.api.token(NAMESPACE, "reclaimd"))
    (account / "namespace").write_text(NAMESPACE)
    (account / "ca.crt").write_bytes(lab.run.ca.read_bytes())
    output("chmod", "-R", "a+r", account)
    host, port = lab.api.address.split(":")
    env = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
    listen = free_port()

    def is_ready() -> bool:
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", listen)) == 0
            probe.sendall(b"GET /readyz HTTP/1.0\r\n\r\n")
            return b" 200 " in probe.makefile("rb").readline()

    command = [*enter(root, {ACCOUNT: account}), "reclaimd", f"--listen=127.0.0.1:{listen}"]
    with subprocess.Popen(command, env=env) as process:
        try:
            wait_for("it to have read the Lease", is_ready)
            assert user_of(process.pid) == {USER}
        finally:
            process.terminate()
    assert process.returncode == 0


@needs_root
@pytest.mark.long
def test_the_programs_of_the_image_carry_out_a_recall(
    image: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    """The chart's pods enter the image. Jobs get the agent that it installs, as after `inject`."""
    programs = volume(tmp_path / "programs")
    root = programs / "root"
    output("cp", "-al", image / "bundle/rootfs", root)
    (root / ACCOUNT[1:]).mkdir(parents=True)
    run_in(root, {"/reclaim": programs}, "reclaim-agent", "install", "/reclaim").check_returncode()
    entry = shlex.join(enter(root, {ACCOUNT: ACCOUNT}))
    (programs / "reclaimd").write_text(f'#!/bin/sh\nexec {entry} reclaimd "$@"\n')
    (programs / "reclaimd").chmod(0o755)

    monkeypatch.setenv("RECLAIMD_BIN_DIR", str(programs))
    with Lab.start() as lab:
        assert user_of(lab.reclaimd.pids()[lab.reclaimd.wait_for_leader()]) == {USER}
        carry_out_a_recall(lab)
