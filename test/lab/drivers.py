"""Stand-ins for NVIDIA's libraries, built into a folder that LD_LIBRARY_PATH can name.

They keep the real libraries' rules of use, but run no PTX: the canary's sum is done in C. Building
into a folder again replaces the library in one step, as a driver change would.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

SOURCES = Path(__file__).with_name("driver_sources")

CudaFault = Literal["mismatch", "launch", "answer", "hang", "crash"]
NvmlFault = Literal["mismatch", "lost", "hang", "crash"]


def build_cuda(folder: Path, fault: CudaFault | None = None, devices: int = 1) -> Path:
    """Makes libcuda.so.1. All faults but `mismatch`, which fails cuInit, hit the last device."""
    return _build(folder / "libcuda.so.1", "cuda.c", FAULT=json.dumps(fault or ""), COUNT=devices)


def build_nvml(
    folder: Path,
    gpus: Sequence[str | None],
    mig: Mapping[str, Sequence[str | None]] | None = None,
    fault: NvmlFault | None = None,
) -> Path:
    """Makes libnvidia-ml.so.1, which lists these UUIDs, where None is another container's device.

    `mig` puts some of the GPUs in MIG mode, and has the UUIDs of their MIG devices.
    """

    def device(uuid: str | None) -> str:
        parts = (mig or {}).get(uuid or "")
        rest = "" if parts is None else f", {len(parts)}, (struct nvmlDevice_st[]){listed(parts)}"
        return f"{{{json.dumps(uuid) if uuid else 0}{rest}}}"

    def listed(uuids: Sequence[str | None]) -> str:
        return f"{{{', '.join(map(device, [*uuids, None]))}}}"

    library = folder / "libnvidia-ml.so.1"
    return _build(
        library, "nvml.c", FAULT=json.dumps(fault or ""), COUNT=len(gpus), GPUS=listed(gpus)
    )


def build_checkpointing(folder: Path) -> None:
    """Makes both libraries, with what a snapshot calls. checkpoint.c says how a job uses them."""
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        _build(folder / name, "checkpoint.c")


def _build(library: Path, source: str, **macros: object) -> Path:
    library.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        draft = Path(scratch, library.name)
        command = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", "-o", str(draft)]
        command += [f"-D{name}={value}" for name, value in macros.items()]
        # The real ones were built when these were libraries of their own.
        needed = ["-l:libdl.so.2", "-l:libm.so.6", "-l:libpthread.so.0", "-l:librt.so.1"]
        subprocess.run([*command, SOURCES / source, "-Wl,--no-as-needed", *needed], check=True)
        os.replace(draft, library)
    return library
