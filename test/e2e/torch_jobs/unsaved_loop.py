"""A plain loop with forked loader workers, dropout and momentum, and no thought of checkpoints.

usage: unsaved_loop.py [STEPS]. Without STEPS it runs until /checkpoints/finish exists.
"""

import hashlib
import itertools
import os
import sys
import time

import torch
from torch.utils.data import DataLoader


class Noisy:
    def __len__(self) -> int:
        return 80

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.rand(16) + index


torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(16, 32), torch.nn.Dropout(), torch.nn.Linear(32, 1))
optimizer = torch.optim.Adam(model.parameters())
loader = DataLoader(Noisy(), batch_size=4, shuffle=True, num_workers=2)
batches = (batch for _ in itertools.count() for batch in loader)
for step, batch in enumerate(batches, 1):
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
    print("step", step, flush=True)
    if sys.argv[1:] == [str(step)] or os.path.exists("/checkpoints/finish"):
        break
    time.sleep(0 if sys.argv[1:] else 0.1)
weights = repr([parameter.tolist() for parameter in model.parameters()])
print("result", step, hashlib.sha256(weights.encode()).hexdigest())
