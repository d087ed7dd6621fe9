"""Transformers' Trainer, and those that extend it.

It saves as a step begins, when the last one's evaluation and all that follows from it are done.
"""

from __future__ import annotations

import json
import os
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from transformers import EarlyStoppingCallback, TrainerCallback
from transformers.trainer_utils import get_last_checkpoint

from . import agent, randomness
from .patch import overridden, wrap
from .ranks import Ranks
from .training import Position, Training, describe_data, describe_model

RECIPE = (
    "learning_rate",
    "weight_decay",
    "warmup_steps",
    "lr_scheduler_type",
    "optim",
    "per_device_train_batch_size",
    "gradient_accumulation_steps",
    "num_train_epochs",
    "max_steps",
)


def attach(module: ModuleType) -> None:
    wrap((module.Trainer, "train", train))


def train(
    original: Callable[..., Any],
    trainer: Any,
    resume_from_checkpoint: Any = None,
    trial: Any = None,
    *arguments: Any,
    **options: Any,
) -> Any:
    def run(checkpoint: Any) -> Any:
        return original(trainer, checkpoint, trial, *arguments, **options)

    if trial is not None:
        agent.excuse("the trials of hyperparameter_search differ in each start, and are not saved")
        return run(resume_from_checkpoint)
    return Hook(trainer).train(run, resume_from_checkpoint)


@cache
def let_cpu_ranks_load() -> None:
    """Transformers maps a rank's optimizer to its device, and PyTorch knows no device "cpu:0"."""
    torch.serialization.register_package(
        1000, lambda _: None, lambda storage, place: storage if place.startswith("cpu:") else None
    )


class Hook(TrainerCallback):  # type: ignore[misc]
    def __init__(self, trainer: Any) -> None:
        args = trainer.args
        self.trainer, self.device = trainer, args.device
        self.training = Training(
            Ranks(args.process_index, args.local_process_index, args.world_size, args.device)
        )
        self.pending: Position | None = None  # until the first step

    def train(self, run: Callable[[Any], Any], own_choice: Any) -> Any:
        trainer, training = self.trainer, self.training
        if not training.open(self.describe, lambda: self.step_of(own_choice)):
            return run(own_choice)
        let_cpu_ranks_load()
        with ExitStack() as stack:
            trainer.callback_handler.callbacks.insert(0, self)
            stack.callback(trainer.remove_callback, Hook)
            stack.enter_context(training.watching_sigterm())
            if training.resumed:
                stack.enter_context(overridden(trainer.args, eval_on_start=False))
            if training.is_over:
                plan = trainer.set_initial_training_values
                no_epochs = lambda *given, **named: (0, *plan(*given, **named)[1:])  # noqa: E731
                stack.enter_context(overridden(trainer, set_initial_training_values=no_epochs))
            output = run(training.resumed.path if training.resumed else own_choice)
        if training.is_over and training.position:
            randomness.restore(training.position["random"], self.device)
            output = training.position["output"]
            trainer.state.log_history.pop()  # its summary of no steps
        is_early = trainer.state.global_step < trainer.state.max_steps and not self.has_converged()
        has_ended = training.end(is_early, lambda: self.save_final(output))
        if not has_ended and training.was_stopped and self.saves_on_sigterm():
            # Or the script would go on to write its finished model.
            raise SystemExit(128 + signal.SIGTERM)
        return output

    def has_converged(self) -> bool:
        return any(
            each.early_stopping_patience_counter >= each.early_stopping_patience
            for each in self.trainer.callback_handler.callbacks
            if isinstance(each, EarlyStoppingCallback)
        )

    def saves_on_sigterm(self) -> bool:
        return bool(getattr(self.trainer.args, "enable_jit_checkpoint", False))

    def describe(self) -> tuple[object, object]:
        args, (size, data) = self.trainer.args, describe_data(self.trainer.train_dataset)
        model = self.trainer.accelerator.unwrap_model(self.trainer.model)
        recipe = [str(getattr(args, name, None)) for name in RECIPE]
        source = getattr(getattr(model, "config", None), "name_or_path", None)
        return (describe_model(model), recipe, size), (
            str(args.output_dir),
            args.seed,
            source,
            data,
        )

    def step_of(self, checkpoint: Any) -> int:
        """-1 if it is none, or was cut short."""
        with suppress(OSError, ValueError, KeyError, TypeError):
            if checkpoint is True:
                checkpoint = get_last_checkpoint(self.trainer.args.output_dir)
            state = json.loads(Path(checkpoint, "trainer_state.json").read_bytes())
            return int(state["global_step"])
        return -1

    def stateful_callbacks(self) -> dict[str, Any]:
        """Such as EarlyStoppingCallback, which Transformers does not restore by default."""
        callbacks = self.trainer.callback_handler.callbacks
        stateful = (each for each in callbacks if hasattr(each, "from_state"))
        return {f"{type(each).__name__} {index}": each for index, each in enumerate(stateful)}

    def position(self, output: Any) -> Position:
        states = {name: each.state() for name, each in self.stateful_callbacks().items()}
        attributes = {name: state.get("attributes", {}) for name, state in states.items()}
        return {
            "random": randomness.capture(self.device),
            "callbacks": attributes,
            "output": output,
        }

    def write(self, folder: Path) -> Path:
        trainer = self.trainer
        settings = {"save_only_model": False, "push_to_hub": False, "save_strategy": "no"}
        with ExitStack() as stack:
            stack.enter_context(overridden(trainer.args, **settings))
            stack.enter_context(overridden(trainer, _get_output_dir=lambda trial: str(folder)))
            trainer._save_checkpoint(trainer.model_wrapped, None)
        return folder / f"checkpoint-{trainer.state.global_step}"

    def save(self, output: Any = None, is_final: bool = False) -> None:
        state = self.trainer.state
        best = filter(None, [state.best_model_checkpoint])
        self.training.save(
            state.global_step, self.write, lambda: self.position(output), best, is_final=is_final
        )

    def save_final(self, output: Any) -> None:
        """A version that cannot be made to run no step would train on from it."""
        if hasattr(self.trainer, "set_initial_training_values"):
            self.save(output, is_final=True)

    # The Trainer's events.

    def on_train_begin(self, args: Any, state: Any, control: Any, **parts: Any) -> None:
        self.pending = self.training.position
        if self.pending:
            for name, callback in self.stateful_callbacks().items():
                vars(callback).update(self.pending["callbacks"].get(name, {}))
        loader = parts.get("train_dataloader")
        if self.training.resumed and loader is not None and hasattr(loader, "set_epoch"):
            # Behind the sampler that skips batches, that of several ranks does not learn its epoch.
            loader.set_epoch(int(state.epoch or 0))
        self.training.begin(state.global_step)

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.pending:
            randomness.restore(self.pending["random"], self.device)
            self.pending = None
        if self.training.is_due(state.global_step):
            self.save()

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not args.save_only_model:
            path = os.path.join(args.output_dir, f"checkpoint-{state.global_step}")
            self.training.note_scripts_save(path, state.global_step)
