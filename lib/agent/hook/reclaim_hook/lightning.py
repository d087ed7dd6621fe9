"""Lightning's Trainer, under either of its names.

It saves just before a batch is fetched, when the last one's validation and schedulers are done. So
a notice on an epoch's last batch is answered before the next epoch's first.

Lightning's own resumption starts the loader at its first row, with new random numbers, and guesses
which of an epoch's events are still due. So the hook has it begin the saved epoch as a new one, and
at its first batch winds the counters, the loader and the generators forward.
"""

from __future__ import annotations

import inspect
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from . import randomness
from .patch import wrap
from .ranks import Ranks
from .training import Position, Training, describe_data, describe_model

Method = Callable[..., Any]

RECIPE = ("max_epochs", "max_steps", "accumulate_grad_batches", "limit_train_batches")
LOOP_FLAGS = ("_restarting", "_loaded_from_state_dict", "_resuming_from_checkpoint")

fits: dict[int, Fit] = {}  # by the id of their Trainer, which must stay fit to be pickled


def attach(module: ModuleType) -> None:
    loops = module.__name__.replace("trainer.trainer", "loops")
    wrap(
        (module.Trainer, "_run", run),
        (module.Trainer, "_run_stage", run_stage),
        (module.Trainer, "save_checkpoint", save_checkpoint),
        (module._CheckpointConnector, "_restore_modules_and_callbacks", restore),
        (sys.modules[f"{loops}.fit_loop"]._FitLoop, "run", run_loop),
        (sys.modules[f"{loops}.training_epoch_loop"]._TrainingEpochLoop, "advance", advance),
        (sys.modules[f"{loops}.fetchers"]._DataFetcher, "__iter__", start_fetching),
    )


def run(original: Method, trainer: Any, *arguments: Any, **options: Any) -> Any:
    """Unlike `fit`, this runs in each rank, however they were launched."""
    is_tuning = any(getattr(each, "_early_exit", False) for each in trainer.callbacks)
    if trainer.state.fn != "fit" or trainer.fast_dev_run or is_tuning:
        return original(trainer, *arguments, **options)
    fits[id(trainer)] = Fit(trainer)
    try:
        return original(trainer, *arguments, **options)
    finally:
        fits.pop(id(trainer), None)


def restore(original: Method, connector: Any, path: Any = None, *rest: Any, **options: Any) -> Any:
    fit = fits.get(id(connector.trainer))
    if fit and not fit.open(path, *rest, **options):
        del fits[id(connector.trainer)]
    elif fit and fit.training.resumed:
        path = fit.training.resumed.path
        # The job wrote it, and its hyperparameters may be any object.
        if "weights_only" in inspect.signature(original).parameters:
            rest, options = (), {"weights_only": False}
    return original(connector, path, *rest, **options)


def run_stage(original: Method, trainer: Any) -> Any:
    """The loop runs before this too, in search of a learning rate or a batch size."""
    if fit := fits.get(id(trainer)):
        fit.awaits_loop = True
    return original(trainer)


def run_loop(original: Method, loop: Any) -> Any:
    fit = fits.get(id(loop.trainer))
    if fit and fit.awaits_loop:
        return fit.run(lambda: original(loop))
    fits.pop(id(loop.trainer), None)  # such a search is not to be saved
    try:
        return original(loop)
    finally:
        if fit:
            fits[id(loop.trainer)] = fit


def advance(original: Method, loop: Any, fetcher: Any) -> Any:
    if fit := fits.get(id(loop.trainer)):
        fit.before_batch(fetcher)
    return original(loop, fetcher)


def start_fetching(original: Method, fetcher: Any) -> Any:
    for fit in fits.values():
        if fetcher is fit.loop._data_fetcher:
            fit.before_iterator()
    return original(fetcher)


def save_checkpoint(
    original: Method, trainer: Any, filepath: Any, weights_only: Any = None, *rest: Any, **more: Any
) -> None:
    original(trainer, filepath, weights_only, *rest, **more)
    fit = fits.get(id(trainer))
    if fit and fit.is_running and not weights_only:
        fit.training.note_scripts_save(str(filepath), trainer.global_step)


def forget_restart(loop: Any) -> None:
    vars(loop).update({flag: False for flag in LOOP_FLAGS if flag in vars(loop)})
    for inner in vars(loop).values():
        if hasattr(inner, LOOP_FLAGS[0]):
            forget_restart(inner)


def split_settings(owner: Any) -> tuple[object, object]:
    """For a kind and for a label: a name or a seed may be new in each start."""
    settings = getattr(owner, "hparams", None)
    items = [(str(k), v) for k, v in settings.items()] if isinstance(settings, Mapping) else []
    plain = sorted((k, v) for k, v in items if isinstance(v, (int, float, str)))
    return [(k, v) for k, v in plain if not isinstance(v, str) and "seed" not in k], plain


class Fit:
    training: Training  # once the ranks have met

    def __init__(self, trainer: Any) -> None:
        self.trainer, self.loop = trainer, trainer.fit_loop
        self.named_folders = [getattr(each, "dirpath", None) for each in trainer.callbacks]
        self.awaits_loop = self.is_running = False
        self.epoch: Position = {}  # how this epoch's loader began
        self.pending: Position | None = None  # until the first batch

    @property
    def device(self) -> Any:
        return self.trainer.strategy.root_device

    def open(self, own_choice: Any, weights_only: Any = None) -> bool:
        trainer = self.trainer
        ranks = Ranks(trainer.global_rank, trainer.local_rank, trainer.world_size, self.device)
        self.training = Training(ranks)
        if not self.training.open(self.describe, lambda: self.step_of(own_choice, weights_only)):
            return False
        # Each start has a new version_N, and in another folder a ModelCheckpoint forgets its best.
        folders = (self.training.position or {}).get("folders", {})
        for callback in self.model_checkpoints():
            if callback.dirpath not in self.named_folders:
                callback.dirpath = folders.get(callback.state_key, callback.dirpath)
        return True

    def model_checkpoints(self) -> list[Any]:
        return [each for each in self.trainer.callbacks if hasattr(each, "best_model_path")]

    def describe(self) -> tuple[object, object]:
        trainer, model = self.trainer, self.trainer.lightning_module
        dataset = getattr(self.loop._data_source.instance, "dataset", None)
        parts = describe_data(dataset), split_settings(model), split_settings(trainer.datamodule)
        recipe = [getattr(trainer, name) for name in RECIPE]
        places = trainer.default_root_dir, sorted(map(str, filter(None, self.named_folders)))
        return (
            (describe_model(model), recipe, [kind for kind, _ in parts]),
            (places, os.environ.get("PL_GLOBAL_SEED"), [label for _, label in parts]),
        )

    def step_of(self, checkpoint: Any, weights_only: Any) -> int:
        """-1 if it is none, was cut short, or is sharded."""
        with suppress(Exception):
            import fsspec

            with fsspec.open(os.fspath(checkpoint), "rb") as file:
                held = torch.load(file, map_location="meta", weights_only=weights_only)
            return int(held["global_step"])
        return -1

    def run(self, run_loop: Callable[[], None]) -> None:
        trainer, training = self.trainer, self.training
        self.awaits_loop, self.is_running = False, True
        training.begin(trainer.global_step)
        if training.position:
            trainer.callback_metrics.update(training.position["metrics"])
        if training.is_over:
            forget_restart(self.loop)
            if training.position:
                randomness.restore(training.position["random"], self.device)
        else:
            if training.position:
                self.begin_epoch_anew(training.position)
            run_loop()
        training.was_stopped = trainer.received_sigterm
        has_converged = any(getattr(each, "stopped_epoch", 0) for each in trainer.callbacks)
        training.end(trainer.should_stop and not has_converged, lambda: self.save(is_final=True))

    # Saving.

    def loaders(self) -> list[Any]:
        return (
            list(self.loop._combined_loader.flattened)
            if self.loop._combined_loader is not None
            else []
        )

    def generators(self) -> list[Any]:
        found = []
        for loader in self.loaders():
            batches = getattr(loader, "batch_sampler", None)
            owners = loader, getattr(loader, "sampler", None), getattr(batches, "sampler", None)
            found += [getattr(each, "generator", None) for each in owners]
        return [each for each in found if isinstance(each, torch.Generator)]

    def capture(self) -> randomness.State:
        return randomness.capture(self.device, self.generators())

    def before_iterator(self) -> None:
        has_workers = any(getattr(each, "_iterator", None) is not None for each in self.loaders())
        self.epoch = {"at_iterator": self.capture(), "had_workers": has_workers}

    def before_batch(self, fetcher: Any) -> None:
        if self.pending:
            self.wind_forward(self.pending, fetcher)
            self.pending = None
        if self.loop.epoch_loop.batch_progress.current.ready == 0:
            self.epoch["at_first_batch"] = self.capture()
        if self.training.is_due(self.trainer.global_step):
            self.save()

    def batches_ahead(self) -> bytes | None:
        """A loader with no length is read one batch ahead."""
        with suppress(Exception):
            return pickle.dumps(self.loop._data_fetcher.batches)
        return None

    def position(self) -> Position:
        metrics = self.trainer.callback_metrics.items()
        return {
            "epoch": self.epoch,
            "random": self.capture(),
            "fetched": getattr(self.loop._data_fetcher, "fetched", 0),
            "ahead": self.batches_ahead(),
            "metrics": {name: torch.as_tensor(value).detach().cpu() for name, value in metrics},
            "folders": {each.state_key: each.dirpath for each in self.model_checkpoints()},
        }

    def write(self, folder: Path) -> Path:
        """Without `save_checkpoint`'s barrier, which a rank that failed to write would miss."""
        checkpoint = self.trainer._checkpoint_connector.dump_checkpoint(False)
        self.trainer.strategy.save_checkpoint(checkpoint, str(folder / "state.ckpt"))
        return folder / "state.ckpt"

    def save(self, is_final: bool = False) -> None:
        best = [
            each.best_model_path for each in self.model_checkpoints() if each.monitor or is_final
        ]
        step = self.trainer.global_step
        self.training.save(step, self.write, self.position, filter(None, best), ".ckpt", is_final)

    # Resuming.

    def begin_epoch_anew(self, position: Position) -> None:
        loop = self.loop
        states, loop._combined_loader_states_to_load = (
            getattr(loop, "_combined_loader_states_to_load", []),
            [],
        )
        self.pending = {**position, "counters": loop.epoch_loop.state_dict(), "loaders": states}
        for tracker in (loop.epoch_progress.total, loop.epoch_progress.current):
            tracker.ready -= 1
            tracker.started -= 1
        forget_restart(loop)

    def wind_forward(self, position: Position, fetcher: Any) -> None:
        loop, epoch, generators = self.loop, position["epoch"], self.generators()
        loop.epoch_loop.load_state_dict(position["counters"])
        forget_restart(loop)
        has_loader_states = len(position["loaders"]) == len(self.loaders())
        if not epoch["had_workers"]:
            loop._combined_loader.reset()
        if has_loader_states:
            loop._combined_loader._load_state_dicts(position["loaders"])
        randomness.restore(epoch["at_iterator"], self.device, generators)
        iter(fetcher)
        randomness.restore(
            epoch.get("at_first_batch", epoch["at_iterator"]), self.device, generators
        )
        datamodule = self.trainer.datamodule
        keeps_own_place = has_loader_states or (datamodule is not None and datamodule.state_dict())
        if keeps_own_place:
            fetcher.fetched = position["fetched"]
        with suppress(StopIteration):
            while fetcher.fetched < position["fetched"]:
                next(getattr(fetcher, "iterator_wrapper", fetcher))
        if position["ahead"]:
            later = fetcher.batches if keeps_own_place else []
            fetcher.batches = pickle.loads(position["ahead"]) + later
        randomness.restore(position["random"], self.device, generators)
        self.epoch = epoch
