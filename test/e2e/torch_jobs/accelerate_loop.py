"""A job that saves with Accelerate, and on notice stops between the weights and the optimizer until
the file `go` appears beside its folder."""

import time
from collections.abc import Callable
from typing import Any

import reclaim
import torch
from accelerate import Accelerator
from accelerate.utils import ProjectConfiguration


def wait_until(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.02)


def slow_state() -> Any:
    wait_until((folder.parent / "go").exists)
    return quick_state()


folder = reclaim.checkpoint_dir()
naming = ProjectConfiguration(str(folder), automatic_checkpoint_naming=True)
accelerator = Accelerator(cpu=True, project_config=naming)
layer = torch.nn.Linear(4, 1)
_, optimizer = accelerator.prepare(layer, torch.optim.Adam(layer.parameters()))
if path := reclaim.resume_from():
    accelerator.load_state(path)
    print("loaded", path, flush=True)
else:
    accelerator.save_state()
    quick_state, optimizer.state_dict = optimizer.state_dict, slow_state
    print("ready", flush=True)
    wait_until(reclaim.Notice().is_new)
    accelerator.save_state()
    wait_until(lambda: False)
