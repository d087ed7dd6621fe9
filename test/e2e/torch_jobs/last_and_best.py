"""A loop that keeps last.pt, and a best.pt of the weights alone. The test says when each is due."""

import os
import time
from pathlib import Path

import torch

folder = Path(os.environ["RECLAIM_CHECKPOINT_DIR"])
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.AdamW(model.parameters())
model(torch.ones(8)).backward()
optimizer.step()


def save_last(step: int) -> None:
    state = {"step": step, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save(state, folder / "last.pt")


def wait_until(path: str | Path) -> None:
    while not os.path.exists(path):
        time.sleep(0.02)


if path := os.environ.get("RECLAIM_RESUME_FROM"):
    state = torch.load(path, weights_only=True)
    optimizer.load_state_dict(state["optimizer"])
    print(f"resumed {path} at step {state['step']}", flush=True)
else:
    save_last(30)
    print("saved last.pt", flush=True)
    wait_until(os.environ["RECLAIM_NOTICE_FILE"])
    torch.save(model.state_dict(), folder / "best.pt")
    print("saved best.pt", flush=True)
    wait_until(folder / ".last-is-due")
    save_last(60)
    torch.save(model.state_dict(), folder / "best.pt")
    wait_until(folder / ".never")
