"""The plugin's arguments and help, and clusters that the lab cannot be. No lab is needed."""

import json
import os
import re
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from lab import PROJECT, Object

COMMANDS = ["doctor", "status", "explain", "capacity"]
COMMANDS += ["pause", "resume", "spare", "recall", "drain", "release", "detach"]


class Server(ThreadingHTTPServer):
    """Lists the objects of each path one to a page. Other paths under `absent` are not found."""

    lists: dict[str, list[Object]]
    absent: str
    folder: Path

    def reclaim(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        env = {"PATH": os.environ["PATH"], "KUBECONFIG": str(self.folder / "config")}
        command = ["kubectl-reclaim", *arguments]
        return subprocess.run(
            command, env=env, cwd=self.folder, capture_output=True, text=True, check=False
        )


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        items, page = self.server.lists.get(url.path, []), int(query.get("continue", ["0"])[0])
        more = str(page + 1) if page + 1 < len(items) else ""
        if "limit" not in query or (not items and url.path.startswith(self.server.absent)):
            self.reply(404, {"message": "not found"})
        else:
            self.reply(200, {"metadata": {"continue": more}, "items": items[page : page + 1]})

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.reply(201, {"status": {"allowed": True}})

    def reply(self, code: int, body: Object) -> None:
        self.send_response(code)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *arguments: object) -> None:
        pass


@pytest.fixture
def server(tmp_path: Path) -> Iterator[Server]:
    with Server(("127.0.0.1", 0), Handler) as server:
        server.lists, server.absent, server.folder = {}, "/nothing", tmp_path
        cluster = {"server": f"http://127.0.0.1:{server.server_port}"}
        config = {
            "clusters": [{"name": "mock", "cluster": cluster}],
            "contexts": [{"name": "mock", "context": {"cluster": "mock"}}],
            "current-context": "mock",
        }
        (tmp_path / "config").write_text(json.dumps(config))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_each_command_has_help_with_an_example(server: Server) -> None:
    overview = server.reclaim("--help").stdout
    for command in COMMANDS:
        result = server.reclaim(command, "--help")
        assert result.returncode == 0
        assert re.search(rf"Examples?:\n  kubectl reclaim {command}", result.stdout)
        assert "--kubeconfig" in result.stdout
        assert f"\n  {command} " in overview


def test_the_reference_names_every_flag_and_finding(server: Server) -> None:
    reference = PROJECT / "docs/reference"
    page = "".join((reference / name).read_text() for name in ("plugin.md", "capacity.md"))
    helps = "".join(server.reclaim(command, "--help").stdout for command in COMMANDS)
    sources = "".join(path.read_text() for path in (PROJECT / "lib" / "cli").rglob("*.c"))
    checks = set(re.findall(r'CLI_(?:PROBLEM|WARNING|NOTE),\s+"(\w+)"', sources))

    assert {flag for flag in re.findall(r"--[a-z-]+", helps) if flag not in page} == set()
    assert "QueueReclaims" in checks
    assert {check for check in checks if f"`{check}`" not in page} == set()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["pause", "--cohort", ""], "--cohort needs a value"),
        (["release", ""], "the COHORT is empty"),
        (["detach", "--context="], "--context needs a value"),
        (["pause", "a", "b"], "give one COHORT, not both a and b"),
        (["pause", "--reason", "x" * 600], "shorten it"),
        (["drain"], "give a NODE"),
        (["drain", "a", "--notice", "soon"], "--notice"),
        (["drain", "a", "--at", "2020-01-01T00:00:00Z"], "it has passed"),
        (["drain", "a", "--at", "1h", "--undo"], "--undo takes no"),
        (["recall", "a", "--undo", "--notice=1m"], "--undo takes no --notice"),
        (["pause"], "no cohort has a policy"),
        (["resume", "--undo"], "unknown flag --undo"),
        (["explain"], "give the JOB"),
        (["spare", "a", "--cohort", "b"], "use -n"),
        (["spare", "a", "--undo", "--reason", "b"], "records no --reason"),
        (["status", "-o", "wide"], "use -o json, -o yaml"),
        (["status", "--context", "absent"], "absent"),
        (["doctor", "--patches", "-ojson"], "prints a script"),
        (["detach", "--allow-evictions=false"], "--allow-evictions takes no value"),
        (["release", "--timeout", "5"], '--timeout: "5" has no unit'),
        (["release", "-n", "team-a"], "works on whole cohorts"),
        (["spare", "a", "-n", ".."], "is no namespace's name"),
        (["-n", "team-a"], "give a command"),
        (["capacity"], "no policy is in force"),
        (["capacity", "--shape", "8"], "write 4x8 for 4 pods"),
        (["capacity", "--shape", "1x8,"], "is no shape"),
        (["capacity", "--shape", "-1x8"], "is no shape"),
        (["capacity", "--shape", "0x8"], "must each be from 1"),
        (["capacity", "--shape", f"1x{10**30}"], "must each be from 1"),
        (["capacity", "--request", "cpu"], "write RESOURCE=QUANTITY"),
        (["capacity", "--request", "cpu=1,cpu=2"], "cpu is given twice"),
        (["capacity", "--tolerate", "a:Never"], ":NoSchedule or :NoExecute"),
        (["capacity", "--by-tenant=no"], "--by-tenant takes no value"),
    ],
)
def test_misuse_exits_2_and_says_why(server: Server, arguments: list[str], message: str) -> None:
    result = server.reclaim(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["-n", "a", "explain", "x"],
        ["explain", "-na", "x"],
        ["--namespace=a", "-o", "json", "explain", "x"],
    ],
)
def test_flags_go_anywhere(server: Server, arguments: list[str]) -> None:
    assert 'in namespace a is named "x"' in server.reclaim(*arguments).stderr


def test_a_server_that_is_gone_is_an_error_and_no_finding(server: Server) -> None:
    server.shutdown()
    server.server_close()
    result = server.reclaim("doctor")
    assert (result.returncode, result.stdout) == (2, "")
    assert f"127.0.0.1:{server.server_port}" in result.stderr


@pytest.mark.parametrize(
    ("absent", "words"),
    [
        ("/apis/kueue.x-k8s.io/", "install Kueue 0.17"),
        ("/apis/kueue.x-k8s.io/v1beta2", "serves only v1beta1"),
        ("/apis/reclaimd.io/", "Problem KindMissing: customresourcedefinition/startreceipts"),
    ],
)
def test_doctor_names_an_api_that_is_not_served(server: Server, absent: str, words: str) -> None:
    server.absent = absent
    result = server.reclaim("doctor")
    assert result.returncode == 1
    assert words in result.stdout


def test_an_export_follows_a_list_through_its_pages(server: Server) -> None:
    receipts: list[Object] = [{"kind": "StartReceipt", "metadata": {"uid": uid}} for uid in "abc"]
    server.lists["/apis/reclaimd.io/v1alpha1/startreceipts"] = receipts

    assert server.reclaim("detach").returncode == 0

    lines = (server.folder / "reclaimd-receipts.jsonl").read_text().splitlines()
    assert [json.loads(line) for line in lines] == receipts
