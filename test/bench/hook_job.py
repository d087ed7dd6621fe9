"""hook_job.py FRAMEWORK: trains under the hook, and times all that the hook does between steps.

Two whole runs differ by more than the hook costs, so each call of it is timed where it is made.
"""

import importlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

WARM_UP, STEPS, BATCH = 50, 500, 4
RANKS = int(os.environ.get("WORLD_SIZE", 1))

marks: list[tuple[float, float]] = []  # at each step: the time, and the hook's part of it
spent = 0.0


def timed(work: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        global spent
        began = time.perf_counter()
        result = work(*arguments, **options)
        spent += time.perf_counter() - began
        return result

    return call


def train_in_transformers() -> None:
    settings = {"max_steps": WARM_UP + STEPS + 1, "per_device_train_batch_size": BATCH}
    arguments = TrainingArguments(
        "out", use_cpu=True, disable_tqdm=True, report_to="none", save_strategy="no", **settings
    )
    trainer = Trainer(model, arguments, train_dataset=rows)
    handler = trainer.callback_handler
    call_event = handler.call_event
    call_hook = timed(call_event)

    def call_apart(*given: Any, **named: Any) -> Any:
        hook, *others = handler.callbacks
        assert type(hook).__module__ == "reclaim_hook.huggingface"
        handler.callbacks = [hook]
        call_hook(*given, **named)
        handler.callbacks = others
        control = call_event(*given, **named)
        handler.callbacks = [hook, *others]
        return control

    handler.call_event = call_apart
    trainer.train()


def train_in_lightning() -> None:
    import lightning.pytorch as pl

    class Module(pl.LightningModule):  # type: ignore[misc]
        def training_step(self, batch: Any) -> Any:
            return self.model(**batch).loss

        def configure_optimizers(self) -> Any:
            return torch.optim.AdamW(self.parameters())

    fit = importlib.import_module("reclaim_hook.lightning").Fit
    fit.before_batch, fit.before_iterator = timed(fit.before_batch), timed(fit.before_iterator)
    module = Module()
    module.model = model
    trainer = pl.Trainer(
        accelerator="cpu", devices=RANKS, max_steps=WARM_UP + STEPS + 1, barebones=True
    )
    trainer.fit(module, torch.utils.data.DataLoader(rows, BATCH))


model = GPT2LMHeadModel(GPT2Config(vocab_size=256, n_positions=32, n_embd=64, n_layer=2, n_head=2))
model.register_forward_pre_hook(lambda *_: marks.append((time.perf_counter(), spent)))
rows = [{"input_ids": each, "labels": each} for each in torch.randint(256, (2000, 32))]
{"Transformers": train_in_transformers, "Lightning": train_in_lightning}[sys.argv[1]]()
step, hook = ((marks[-1][part] - marks[WARM_UP][part]) / STEPS for part in (0, 1))
assert hook > 0
os.write(1, f"a step takes {step}, and the hook {hook}\n".encode())
