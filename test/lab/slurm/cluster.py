"""Starts munged, slurmctld, slurmrestd and a slurmd a node, and runs Slurm's commands on them."""

import os
import pwd
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from ..commands import CommandError
from ..layout import tail
from ..wait import wait_for
from . import config
from .config import Partition
from .releases import Release

# Accounts that every Debian has. The first two submit jobs.
USER, OTHER_USER, REST_USER = "daemon", "bin", "nobody"
URL = "http://127.0.0.1:6820"


def unavailable() -> str | None:
    """Why this machine cannot run the lab, if it cannot."""
    if os.geteuid() != 0:
        return "the Slurm lab needs root, to act as several users"
    return None if shutil.which("apt-get") else "the Slurm lab takes Slurm from Debian's packages"


class Slurm:
    """Every process ends with `close`, or with the program that made this."""

    def __init__(self, partitions: Sequence[Partition], release: Release) -> None:
        self.release = release
        self.folder = Path(tempfile.mkdtemp(prefix="reclaimd-slurm-"))
        self.folder.chmod(0o755)
        self.topology = self.folder / "topology.conf"
        self._nodes = [node for partition in partitions for node in partition.nodes]
        self._daemons: dict[str, subprocess.Popen[bytes]] = {}
        usr = release.usr()
        self._environment = {
            "PATH": f"{self.folder}/bin:/usr/sbin:/usr/bin",
            "SLURM_CONF": str(self.folder / "slurm.conf"),
            "SLURM_TIME_FORMAT": "%s",
            "TZ": "UTC",
        }
        for name in ("bin", "munge", "state", "spool", "logs"):
            (self.folder / name).mkdir()
            (self.folder / name).chmod(0o755)
        # Slurm's daemons tell what they are by their own names.
        for program in usr.glob("sbin/*-wlm"):
            link = self.folder / "bin" / program.name.removesuffix("-wlm")
            link.symlink_to(f"/usr/sbin/{program.name}")
        for key in (self.folder / "munge" / "key", self.folder / "jwt.key"):
            key.touch(0o600)
            key.write_bytes(secrets.token_bytes(32))
        config.write(self.folder, release.cgroups, partitions)
        for file in self.folder.glob("*.conf"):
            file.chmod(0o644)
        self._hold(usr)

    def _hold(self, usr: Path) -> None:
        spaces = [
            "--net",
            "--mount",
            "--uts",
            "--pid",
            "--fork",
            "--mount-proc",
            "--propagation=private",
        ]
        holder = [sys.executable, "-I", "-S", str(Path(__file__).with_name("holder.py"))]
        self._holder = subprocess.Popen(
            ["unshare", *spaces, *holder, usr],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._holder.stdout
        if self._holder.stdout.readline() != b"ready\n":
            raise CommandError("the lab's namespaces could not be made")

    def __enter__(self) -> Self:
        try:
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._holder.communicate()
        for daemon in self._daemons.values():
            daemon.wait()

    def _start(self) -> None:
        munge = self.folder / "munge"
        files = {"socket": "socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        flags = [f"--{flag}={munge / name}" for flag, name in files.items()]
        self._spawn("munged", "munged", "--foreground", "--force", *flags)
        wait_for("munged", (munge / "socket").exists, detail=lambda: self.log("munged"))
        self.start_controller()
        stepd = f"{self.folder}/bin/slurmstepd"
        for node in self._nodes:
            self._spawn(node, "slurmd", "-D", "-N", node, "-d", stepd)
        self.start_rest()
        wait_for(
            "every node to be idle",
            lambda: self.run("sinfo", "-hNo%T").split() == ["idle"] * len(self._nodes),
            timeout=180,
            detail=lambda: self.log("slurmctld") + self.log(self._nodes[0]),
        )

    def in_network(self) -> list[str]:
        """What to put before a command that is to reach slurmrestd."""
        return ["nsenter", f"--net=/proc/{self._holder.pid}/ns/net"]

    def _inside(self, user: str = "root") -> list[str]:
        spaces = f"/proc/{self._holder.pid}/ns"
        account = pwd.getpwnam(user)
        return [
            *self.in_network(),
            *(f"--mount={spaces}/mnt", f"--uts={spaces}/uts", f"--pid={spaces}/pid_for_children"),
            *("setpriv", f"--reuid={account.pw_uid}", f"--regid={account.pw_gid}"),
            *("--clear-groups", "--pdeathsig=TERM"),
        ]

    def _spawn(self, name: str, *command: str, user: str = "root") -> None:
        with (self.folder / "logs" / f"{name}.out").open("ab") as log:
            self._daemons[name] = subprocess.Popen(
                [*self._inside(user), *command],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def _listens(self, port: int) -> bool:
        sockets = Path(f"/proc/{self._holder.pid}/net/tcp").read_text().splitlines()
        return any(f":{port:04X} 00000000:0000 0A" in line for line in sockets)

    def start_controller(self) -> None:
        self._spawn("slurmctld", "slurmctld", "-D")
        wait_for("slurmctld", lambda: self._listens(6817), detail=lambda: self.log("slurmctld"))

    def start_rest(self) -> None:
        command = [
            "slurmrestd",
            "-a",
            "rest_auth/jwt",
            "-s",
            self.release.rest_plugin,
            "127.0.0.1:6820",
        ]
        self._spawn("slurmrestd", "env", "SLURM_JWT=daemon", *command, user=REST_USER)
        wait_for("slurmrestd", lambda: self._listens(6820), detail=lambda: self.log("slurmrestd"))

    def stop_rest(self) -> None:
        entrance = self._daemons.pop("slurmrestd")
        entrance.kill()  # which sends its child SIGTERM
        entrance.wait()
        wait_for("slurmrestd to stop", lambda: not self._listens(6820))

    def log(self, daemon: str) -> str:
        return tail(self.folder / "logs" / f"{daemon}.out")

    def run(self, *command: str, user: str = "root") -> str:
        result = subprocess.run(
            [*self._inside(user), *command], env=self._environment, capture_output=True, text=True
        )
        if result.returncode != 0:
            raise CommandError(f"{shlex.join(command)}: {result.stderr.strip()}")
        return result.stdout.strip()

    def token(self, seconds: int = 3600) -> str:
        return self.run("scontrol", "token", f"lifespan={seconds}")

    def submit(self, partition: str, *flags: str, minutes: int = 10, user: str = USER) -> int:
        """A job that takes whole nodes' GPUs, and runs until it is stopped."""
        usual = [f"--partition={partition}", f"--time={minutes}", f"--gres=gpu:{config.GPUS}"]
        quiet = ["--parsable", "--output=/dev/null", "--chdir=/", "--wrap=sleep 3600"]
        return int(self.run("sbatch", *quiet, *usual, *flags, user=user))

    def update(self, job: int | str, *settings: str, user: str = "root") -> None:
        self.run("scontrol", "update", f"JobId={job}", *settings, user=user)

    def field(self, job: int | str, name: str) -> str:
        return self.run("squeue", "--noheader", "--states=all", f"--jobs={job}", f"-O{name}:100")

    def wait_running(self, job: int | str) -> int:
        """Returns when it started."""
        wait_for(f"job {job} to run", lambda: self.field(job, "State") == "RUNNING", timeout=180)
        return int(self.field(job, "StartTime"))
