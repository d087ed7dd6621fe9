"""The lab's slurm.conf, gres.conf and topology.conf."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

GPUS = 8


class Partition(NamedTuple):
    """Nodes NAME1, NAME2 and so on, which no other partition has, under switches of their own."""

    name: str
    switches: Sequence[int] = (1,)  # how many nodes each leaf switch has
    settings: str = ""

    @property
    def nodes(self) -> list[str]:
        return [f"{self.name}{number + 1}" for number in range(sum(self.switches))]


def _topology(partitions: Sequence[Partition]) -> str:
    leaves = {}
    for partition in partitions:
        nodes = iter(partition.nodes)
        for number, size in enumerate(partition.switches, 1):
            leaves[f"{partition.name}-rack{number}"] = ",".join(next(nodes) for _ in range(size))
    lines = [f"SwitchName={name} Nodes={members}" for name, members in leaves.items()]
    return "\n".join([*lines, f"SwitchName=spine Switches={','.join(leaves)}", ""])


def _slurm(folder: Path, partitions: Sequence[Partition]) -> str:
    nodes = [node for partition in partitions for node in partition.nodes]
    lines = [
        "ClusterName=lab",
        "SlurmctldHost=localhost(127.0.0.1)",
        "SlurmUser=root",
        f"AuthInfo=socket={folder}/munge/socket",
        "AuthAltTypes=auth/jwt",
        f"AuthAltParameters=jwt_key={folder}/jwt.key",
        f"StateSaveLocation={folder}/state",
        f"SlurmdSpoolDir={folder}/spool/%n",
        f"SlurmctldPidFile={folder}/spool/slurmctld.pid",
        f"SlurmdPidFile={folder}/spool/%n.pid",
        f"SlurmctldLogFile={folder}/logs/slurmctld.log",
        f"SlurmdLogFile={folder}/logs/%n.log",
        "MailProg=/bin/true",
        "MessageTimeout=60",
        "MinJobAge=3600",
        "ProctrackType=proctrack/pgid",
        "TaskPlugin=task/none",
        "SlurmdParameters=config_overrides",
        "SelectType=select/cons_tres",
        "SelectTypeParameters=CR_Core",
        "GresTypes=gpu",
        "TopologyPlugin=topology/tree",
        "SchedulerType=sched/backfill",
        "SchedulerParameters=bf_interval=1,bf_resolution=1,sched_interval=1,batch_sched_delay=0,"
        "max_switch_wait=3600",
        *(
            f"NodeName={node} NodeHostname=localhost NodeAddr=127.0.0.1 Port={7000 + number} "
            f"CPUs=8 RealMemory=1000 Gres=gpu:{GPUS}"
            for number, node in enumerate(nodes)
        ),
        *(
            f"PartitionName={each.name} Nodes={','.join(each.nodes)} {each.settings}"
            for each in partitions
        ),
    ]
    return "\n".join([*lines, ""])


def write(folder: Path, cgroups: str, partitions: Sequence[Partition]) -> None:
    for number in range(GPUS):
        (folder / f"gpu{number}").symlink_to("/dev/null")
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/gpu[0-{GPUS - 1}]\n")
    (folder / "cgroup.conf").write_text(cgroups)
    (folder / "topology.conf").write_text(_topology(partitions))
    (folder / "slurm.conf").write_text(_slurm(folder, partitions))
