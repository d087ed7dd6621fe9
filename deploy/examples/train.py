#!/usr/bin/env python3
"""A stand-in for a training job, with all that a real one needs to survive a recall.

It resumes from RECLAIM_RESUME_FROM, saves now and then, saves at once on notice, and tells the
agent when it has resumed and when it is done. Run it under the agent:

    RECLAIM_CHECKPOINT_DIR=/ckpt reclaim-agent run -- python3 train.py
"""

import argparse
import hashlib
import json
import os
import shutil
import signal
import struct
import time
from pathlib import Path

WEIGHTS = "model.safetensors"
MANIFEST = "reclaim-manifest.json"
KEEP = 3


class Notice:
    """Hears a notice once: through the agent's file, or if there is none through SIGUSR1."""

    def __init__(self) -> None:
        self.file = os.environ.get("RECLAIM_NOTICE_FILE", "")
        self.last_id = ""
        self.signalled = False
        signal.signal(signal.SIGUSR1, self.on_signal)

    def on_signal(self, *_: object) -> None:
        # Only set a flag here: in mid-step, the model is in no state to be saved.
        self.signalled = True

    def is_new(self) -> bool:
        signalled, self.signalled = self.signalled, False
        try:
            notice_id: str = json.loads(Path(self.file).read_bytes())["id"]
        except OSError:
            self.last_id = ""
            return signalled
        last_id, self.last_id = self.last_id, notice_id
        return notice_id != last_id


def say(word: str) -> None:
    if pipe := os.environ.get("RECLAIM_WORD_FILE"):
        Path(pipe).write_text(f"{word}\n")


def encode(step: int, weight: float) -> bytes:
    """The model, which is one number, as a safetensors file."""
    tensor = {"dtype": "F64", "shape": [1], "data_offsets": [0, 8]}
    header = json.dumps({"__metadata__": {"step": str(step)}, "weight": tensor}).encode()
    return struct.pack("<Q", len(header)) + header + struct.pack("<d", weight)


def load(checkpoint: Path) -> tuple[int, float]:
    step = json.loads((checkpoint / MANIFEST).read_bytes())["step"]
    (weight,) = struct.unpack("<d", (checkpoint / WEIGHTS).read_bytes()[-8:])
    return step, weight


def write_durably(path: Path, content: bytes) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def save(folder: Path, step: int, weight: float, seconds: float) -> None:
    """Writes under a temporary name, the manifest last, so that no half of it is ever seen."""
    draft, final = folder / f"step-{step}.tmp", folder / f"step-{step}"
    draft.mkdir(parents=True, exist_ok=True)
    content = encode(step, weight)
    write_durably(draft / WEIGHTS, content)
    time.sleep(seconds)
    entry = {"path": WEIGHTS, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    manifest = {"version": 1, "step": step, "files": [entry]}
    write_durably(draft / MANIFEST, json.dumps(manifest, indent=2).encode())
    shutil.rmtree(final, ignore_errors=True)
    draft.rename(final)
    print(f"saved step {step}", flush=True)


def prune(folder: Path, step: int) -> None:
    numbers = [path.name.removeprefix("step-") for path in folder.glob("step-*")]
    saved = sorted(int(number) for number in numbers if number.isdigit() and int(number) <= step)
    for old in saved[:-KEEP]:
        shutil.rmtree(folder / f"step-{old}", ignore_errors=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description="Counts steps, and survives a recall.")
    parser.add_argument("--steps", type=int, default=1000, help="the step at which it is done")
    parser.add_argument("--step-seconds", type=float, default=0.1, help="how long a step takes")
    parser.add_argument("--save-every", type=int, default=100, help="steps; 0 for on notice only")
    parser.add_argument("--save-seconds", type=float, default=0, help="how long a save takes")
    return parser.parse_args()


def main() -> None:
    notice = Notice()
    arguments = parse_arguments()
    folder = Path(os.environ.get("RECLAIM_CHECKPOINT_DIR") or "checkpoints")

    step, weight = 0, 0.0
    if resume_from := os.environ.get("RECLAIM_RESUME_FROM"):
        step, weight = load(Path(resume_from))
        say(f"resumed {step}")
        print(f"resumed from step {step}", flush=True)

    while step < arguments.steps:
        time.sleep(arguments.step_seconds)
        step += 1
        weight += 1 / step
        is_due = arguments.save_every > 0 and step % arguments.save_every == 0
        if notice.is_new() or is_due:
            save(folder, step, weight, arguments.save_seconds)
            prune(folder, step)
    print(f"finished at step {step} with weight {weight:.6f}", flush=True)
    say("done")


if __name__ == "__main__":
    main()
