"""one_rank.py FILE SCRIPT ARGUMENT...: runs it as the rank that has this pod's index.

The ranks meet through the file, since torchrun's store would listen on every address of the host.
An evicted run leaves the file behind, so its name ends in the last argument, which differs by run.
"""

import os
import runpy
import sys
from functools import partial

import torch.distributed as dist

dist.init_process_group = partial(
    dist.init_process_group,
    init_method=f"file://{sys.argv[1]}-{sys.argv[-1]}",
    rank=int(os.environ["JOB_COMPLETION_INDEX"]),
    world_size=int(os.environ["WORLD_SIZE"]),
)
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
