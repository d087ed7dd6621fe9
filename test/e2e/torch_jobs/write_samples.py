"""write_samples.py FOLDER: has the real libraries save steps 1 and 2 in each of their formats."""

import sys
from pathlib import Path

import torch
import torch.distributed.checkpoint as dcp
from tiny_trainer import tiny_trainer


def place(kind: str, name: str) -> Path:
    (Path(sys.argv[1]) / kind).mkdir(exist_ok=True)
    return Path(sys.argv[1]) / kind / name


trainer = tiny_trainer(str(place("trainer", "")), steps=2)
trainer.args.save_steps = 1
trainer.args.logging_steps = 1
trainer.args.logging_nan_inf_filter = False
trainer.model.lm_head.weight.data[0, 0] = float("nan")  # so that the state's log holds NaN
trainer.train()
trainer.save_model()
trainer.save_state()

for step in (1, 2):
    tensors = {f"layer{i}": torch.full((4096,), float(step + i)) for i in range(4)}
    state = {"model": tensors, "optimizer": {"step": 99}, "step": step}
    torch.save(state, place("torch", f"step-{step}.pt"))
    torch.save(
        {"epoch": 7, "global_step": step, **tensors}, place("lightning", f"{'ba'[step - 1]}.ckpt")
    )
    writer = dcp.FileSystemWriter(place("distributed", f"step-{step}"), thread_count=2)
    dcp.save(state, storage_writer=writer)
    trainer.model.save_pretrained(place("sharded", f"step-{step}"), max_shard_size="8KB")

model = torch.nn.Linear(4, 1)
whole = {"net": model.state_dict(), "adam": torch.optim.Adam(model.parameters()).state_dict()}
torch.save(whole, place("siblings", "last.pt"))
torch.save(model.state_dict(), place("siblings", "best.pt"))
torch.save(model, place("siblings", "final.pt"))
torch.save(model(torch.ones(4)), place("siblings", "val_predictions.pt"))
torch.save(model.state_dict(), place("weights", "epoch_2.pt"))

for protocol in (2, 4, 5):
    torch.save(state, place(f"protocol-{protocol}", "state.pt"), pickle_protocol=protocol)
torch.save(state, place("legacy", "state.pt"), _use_new_zipfile_serialization=False)
torch.save({"model": tensors, "iter_num": 2}, place("iter-num", "ckpt.pt"))
for part in ("model", "optimizer"):
    dcp.save({part: tensors}, checkpoint_id=place("dcp-parts", "step-2") / part)
as_safetensors = dcp.filesystem.SerializationFormat.SAFETENSORS
writer = dcp.FileSystemWriter(place("dcp-safetensors", "2"), serialization_format=as_safetensors)
dcp.save(state, storage_writer=writer)
dcp.save(state, checkpoint_id=place("dcp-uncoordinated", "2"), use_collectives=False)
torch.serialization.set_crc32_options(False)
torch.save(state, place("no-crc", "state.pt"))
