"""An ordinary Transformers script. It saves nothing, loads nothing and handles no signal.

It teaches a tiny GPT-2 to count, so it needs no download and no GPU.
"""

import time

import torch
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainerState,
    TrainingArguments,
)


def read_batch(firsts: list[int]) -> dict[str, torch.Tensor]:
    time.sleep(0.1)  # in place of a real model's time, which would keep a core busy
    tokens = (torch.tensor(firsts)[:, None] + torch.arange(8)) % 64
    return {"input_ids": tokens, "labels": tokens}


class Progress(TrainerCallback):  # type: ignore[misc]
    def on_log(
        self, args: TrainingArguments, state: TrainerState, *_: object, **__: object
    ) -> None:
        if loss := state.log_history[-1].get("loss"):
            print(f"step {state.global_step}: loss {loss:.2f}", flush=True)


torch.manual_seed(0)
config = GPT2Config(
    vocab_size=64, n_positions=8, n_embd=32, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0
)
arguments = TrainingArguments(
    "/tmp/out",
    max_steps=36000,
    learning_rate=0.003,
    logging_steps=10,
    save_strategy="no",
    dataloader_pin_memory=False,
    disable_tqdm=True,
    report_to="none",
)
trainer = Trainer(
    GPT2LMHeadModel(config), arguments, read_batch, list(range(4096)), callbacks=[Progress]
)
trainer.remove_callback(PrinterCallback)
trainer.train()
