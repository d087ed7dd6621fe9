"""A loop for torchrun in which all ranks save the same step, as a distributed checkpoint.

reclaim-agent run --checkpoint-dir /ckpt -- torchrun --nproc-per-node=2 torchrun_loop.py
"""

import argparse
import time

import reclaim
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict

parser = argparse.ArgumentParser(description="Fits a small model, and survives a recall.")
parser.add_argument("--steps", type=int, default=1000, help="the step at which it is done")
parser.add_argument("--step-seconds", type=float, default=0, help="a pause, as if for real work")
arguments = parser.parse_args()

dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(0)
layers = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.ReLU(), torch.nn.Linear(32, 1))
model = torch.nn.parallel.DistributedDataParallel(layers)
optimizer = torch.optim.AdamW(model.parameters())
step = 0

if path := reclaim.resume_from():
    weights, moments = get_state_dict(model, optimizer)
    state = {"step": step, "model": weights, "optimizer": moments}
    dcp.load(state, checkpoint_id=path)
    set_state_dict(model, optimizer, model_state_dict=weights, optim_state_dict=moments)
    step = state["step"]
    reclaim.resumed(step)
print(f"rank {rank} starting from step {step}", flush=True)

notice = reclaim.Notice()
while step < arguments.steps:
    torch.manual_seed(step * dist.get_world_size() + rank)
    inputs = torch.randn(16, 8)
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(inputs), inputs.sum(1, keepdim=True)).backward()
    optimizer.step()
    step += 1
    time.sleep(arguments.step_seconds)

    if notice.is_new() or step == arguments.steps:
        weights, moments = get_state_dict(model, optimizer)
        state = {"step": step, "model": weights, "optimizer": moments}
        dcp.save(state, checkpoint_id=reclaim.checkpoint_dir() / f"step-{step}")
        print(f"rank {rank} saved step {step}", flush=True)
reclaim.done()
del model  # were it the last to let go of the group, Gloo could hang on Python's lock
dist.destroy_process_group()
