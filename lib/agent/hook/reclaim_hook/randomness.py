"""The state of one rank's random generators."""

from __future__ import annotations

import random
import sys
from collections.abc import Sequence
from typing import Any

import torch

State = dict[str, Any]


def capture(device: Any, generators: Sequence[Any] = ()) -> State:
    state: State = {"python": random.getstate(), "torch": torch.get_rng_state()}
    state["generators"] = [each.get_state() for each in generators]
    if "numpy" in sys.modules:
        state["numpy"] = sys.modules["numpy"].random.get_state()
    if hasattr(getattr(torch, device.type, None), "get_rng_state"):
        state[device.type] = getattr(torch, device.type).get_rng_state(device)
    return state


def restore(state: State, device: Any, generators: Sequence[Any] = ()) -> None:
    random.setstate(state["python"])
    torch.set_rng_state(state["torch"])
    for index, generator in enumerate(generators[: len(state["generators"])]):
        generator.set_state(state["generators"][index])
    if "numpy" in state and "numpy" in sys.modules:
        sys.modules["numpy"].random.set_state(state["numpy"])
    if device.type in state:
        getattr(torch, device.type).set_rng_state(state[device.type], device)
