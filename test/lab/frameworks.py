"""PyTorch and what is built on it, each installed when it is first asked for."""

import subprocess
from functools import cache

from .layout import PROJECT

ENVIRONMENT = {
    "PYTHONDONTWRITEBYTECODE": "1",
    "OMP_NUM_THREADS": "1",
    "HF_HUB_OFFLINE": "1",
    "GLOO_SOCKET_IFNAME": "lo",
    "USER": "lab",  # torch names a cache after it
}


@cache
def installed(part: str) -> str:
    """Its folder."""
    return subprocess.check_output([PROJECT / "test/lab/setup", part], text=True).strip()


def python_command(*arguments: str, has_lightning: bool = False, ranks: int = 1) -> list[str]:
    """With only a loopback, since torchrun listens everywhere."""
    python = installed("frameworks" if has_lightning else "torch") + "/bin/python"
    torchrun = [
        "-m",
        "torch.distributed.run",
        f"--nproc-per-node={ranks}",
        "--master-addr=127.0.0.1",
    ]
    isolated = [python, str(PROJECT / "test/e2e/torch_jobs/own_network.py")]
    return [*isolated, python, *(torchrun if ranks > 1 else []), *arguments]
