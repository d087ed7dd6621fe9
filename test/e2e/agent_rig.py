"""An agent outside any container, and reclaimd's side of its ReclaimAgent."""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pytest

from lab import PROJECT, Api, Cohort, Lab, Object, Tenant, dig, manifest, wait_for
from lab.layout import bin_dir

TRAIN = [sys.executable, str(PROJECT / "deploy/examples/train.py"), "--step-seconds=0.02"]
FOREVER = ["--steps=1000000", "--save-every=0"]

# The start of a job that does whatever `on_signal` says, and then runs on.
PRELUDE = """
import os, pathlib, signal, struct, sys, time
folder = pathlib.Path(os.environ["RECLAIM_CHECKPOINT_DIR"])
header = b'{"w":{"dtype":"U8","shape":[4],"data_offsets":[0,4]}}'
whole = struct.pack("<Q", len(header)) + header + b"1234"
def say(*words): os.write(1, (" ".join(map(str, words)) + "\\n").encode())
def tell(word): pathlib.Path(os.environ["RECLAIM_WORD_FILE"]).write_text(word + "\\n")
def wait_for(name):
    while not (folder / name).exists(): time.sleep(0.02)
"""


def job(on_signal: str, before: str = "") -> list[str]:
    script = f"""{PRELUDE}
{before}
def on_signal(*_):
    say("signalled", os.path.exists(os.environ["RECLAIM_NOTICE_FILE"]))
    {on_signal}
signal.signal(signal.SIGUSR1, on_signal)
say("ready", os.environ.get("RECLAIM_RESUME_FROM"))
wait_for("finish")
"""
    return [sys.executable, "-c", script]


@dataclass
class Agent:
    """A reclaim-agent outside any container, with its files in one folder."""

    folder: Path
    env: dict[str, str] = field(default_factory=dict)
    program: Sequence[str] = (str(bin_dir() / "reclaim-agent"),)
    process: subprocess.Popen[bytes] = field(init=False)

    def __post_init__(self) -> None:
        self.checkpoints = self.folder / "checkpoints"
        self.account = self.folder / "account"
        self.notice_file = self.folder / "notice.json"
        self.checkpoints.mkdir()
        self.account.mkdir()
        self.env |= {
            "PATH": os.environ["PATH"],
            "RECLAIM_CHECKPOINT_DIR": str(self.checkpoints),
            "RECLAIM_NOTICE_FILE": str(self.notice_file),
            "RECLAIM_SIGNAL": "SIGUSR1",
            "RECLAIM_SIGNAL_TARGET": "",
        }

    def log_in(self, address: str, token: str, ca: bytes, namespace: str) -> None:
        (self.account / "ca.crt").write_bytes(ca)
        (self.account / "namespace").write_text(namespace)
        (self.account / "token").write_text(token)
        host, port = address.split(":")
        self.env |= {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}

    def command(self, command: Sequence[str], *flags: str) -> list[str]:
        own = [f"--service-account-dir={self.account}", "--poll-interval=100ms", *flags]
        return [*self.program, *(["run", *own, "--", *command] if command else ["sidecar", *own])]

    def run(
        self, command: Sequence[str], *flags: str, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        whole = self.command(command, *flags)
        return subprocess.run(
            whole, env=self.env, capture_output=True, text=True, timeout=60, **options
        )

    def start(self, command: Sequence[str], *flags: str) -> None:
        self.launch(self.command(command, *flags))

    def launch(self, words: Sequence[str]) -> None:
        with (self.folder / "output").open("ab") as output:
            self.process = subprocess.Popen(
                words,
                env=self.env,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def output(self) -> str:
        return (self.folder / "output").read_text()

    def wait_for_output(self, text: str, count: int = 1) -> None:
        wait_for(repr(text), lambda: self.output().count(text) >= count, detail=self.output)

    def wait_for_notice_file(self, notice: Object) -> None:
        def matches() -> bool:
            assert self.notice_file.exists()
            return bool(json.loads(self.notice_file.read_text()) == notice)

        wait_for(f"the notice file to hold {notice}", matches, detail=self.output)

    def terminate(self) -> int:
        self.process.terminate()
        return self.process.wait(60)

    def kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@pytest.fixture
def agent(tmp_path: Path) -> Iterator[Agent]:
    agent = Agent(tmp_path)
    yield agent
    if hasattr(agent, "process"):
        agent.kill()


def instant(offset: float) -> str:
    moment = datetime.fromtimestamp(time.time() + offset, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Channel:
    """A pod's ReclaimAgent, from reclaimd's side."""

    api: Api
    pod: Object

    @property
    def key(self) -> tuple[str, str, str]:
        return "ReclaimAgent", dig(self.pod, "metadata.name"), dig(self.pod, "metadata.namespace")

    def get(self) -> Object:
        return self.api.get(*self.key)

    def wait(self, path: str, /, **fields: object) -> Object:
        """Until the object at that path has these fields, where None means absent."""

        def found() -> Object | None:
            value = dig(self.get(), path) or {}
            return value if all(value.get(k) == v for k, v in fields.items()) else None

        return wait_for(f"{path} to have {fields}", found, detail=self.get)

    def set_notice(self, notice: Object | None) -> None:
        self.api.patch(*self.key, {"spec": {"notice": notice}})

    def evict(self, agent: Agent) -> int:
        """Stops the agent, and dismisses it if it waits for that. Returns its exit code."""
        agent.process.terminate()
        return self.dismiss(agent)

    def dismiss(self, agent: Agent) -> int:
        def has_left() -> bool:
            if dig(self.get(), "status.exit"):
                self.api.patch(*self.key, {"spec": {"dismissed": True}})
            return agent.process.poll() is not None

        wait_for("the agent to leave", has_left, detail=agent.output)
        return agent.process.returncode

    def give_notice(self, name: str = "n1", length: float = 600, skew: float = 0) -> Object:
        self.wait("status")  # so that a slow start takes nothing from the length
        notice = {"id": name, "noticeAt": instant(skew), "evictAt": instant(skew + length)}
        self.set_notice(notice)
        return notice


@pytest.fixture
def tenant(cohort: Cohort) -> Tenant:
    return cohort.tenant("team", 8, check=False)


def create_pod(tenant: Tenant) -> Object:
    """No node runs it: it only lends its name and token to an agent that the test runs."""
    spec = {"schedulerName": "none", "containers": [{"name": "main", "image": "unused"}]}
    return tenant.api.create(manifest("v1", "Pod", "job", tenant.namespace, spec=spec))


def connect(agent: Agent, lab: Lab, tenant: Tenant) -> Channel:
    pod = create_pod(tenant)
    token = lab.api.token(tenant.namespace, "default", pod)
    agent.log_in(lab.api.address, token, lab.run.ca.read_bytes(), tenant.namespace)
    return Channel(lab.api, pod)


@pytest.fixture
def channel(agent: Agent, lab: Lab, tenant: Tenant) -> Channel:
    return connect(agent, lab, tenant)
