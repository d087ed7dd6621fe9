"""A loop in one process that a recall does not change: it ends with the same weights.

reclaim-agent run --checkpoint-dir /ckpt -- python plain_loop.py
"""

import argparse
import time

import reclaim
import torch

parser = argparse.ArgumentParser(description="Fits a small model, and survives a recall.")
parser.add_argument("--steps", type=int, default=1000, help="the step at which it is done")
parser.add_argument("--step-seconds", type=float, default=0, help="a pause, as if for real work")
arguments = parser.parse_args()

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Dropout(0.1), torch.nn.Linear(32, 1))
optimizer = torch.optim.AdamW(model.parameters())
step = 0


def save() -> None:
    state = {
        "step": step,
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "random": torch.get_rng_state(),
    }
    reclaim.checkpoint_dir().mkdir(parents=True, exist_ok=True)
    draft = reclaim.checkpoint_dir() / f"step-{step}.pt.tmp"
    torch.save(state, draft)
    draft.rename(draft.with_suffix(""))
    print(f"saved step {step}", flush=True)


if path := reclaim.resume_from():
    state = torch.load(path, weights_only=True)
    step = state["step"]
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    torch.set_rng_state(state["random"])
    reclaim.resumed(step)
print(f"starting from step {step}", flush=True)

notice = reclaim.Notice()
while step < arguments.steps:
    inputs = torch.randn(16, 8)
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True)).backward()
    optimizer.step()
    step += 1
    time.sleep(arguments.step_seconds)
    if notice.is_new():
        break  # and exit with 0: the agent knows that the job is not complete
save()
if step >= arguments.steps:
    reclaim.done()
