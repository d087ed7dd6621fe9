"""Holds a script at a step until a file appears, and two steps on for good."""

import hashlib
import os
import time
from typing import Any


def pace(step: int) -> None:
    if "PAUSE_AT" not in os.environ:
        return
    time.sleep(float(os.environ.get("STEP_SECONDS", 0)))
    if step == int(os.environ["PAUSE_AT"]):
        print("paused", flush=True)
        while not os.path.exists(os.environ["PAUSE_FOR"]):
            time.sleep(0.02)
    while step > int(os.environ["PAUSE_AT"]) + 1:
        time.sleep(1)


def print_result(model: Any, steps: int, *more: object) -> None:
    weights = b"".join(each.numpy().tobytes() for each in model.state_dict().values())
    digest = hashlib.sha256(weights + repr(more).encode()).hexdigest()
    os.write(1, f"ran {steps} steps, and ended with {digest}\n".encode())
