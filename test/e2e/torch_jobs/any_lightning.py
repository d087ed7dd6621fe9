"""any_lightning.py [TRAIT...]: a fit that knows nothing of reclaimd. An epoch has four steps."""

import os
import random
import sys
from pathlib import Path
from typing import Any

import lightning.pytorch as pl
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.tuner import Tuner
from pace import pace, print_result
from torch.utils.data import DataLoader, Dataset, IterableDataset


class Rows(Dataset):  # type: ignore[misc]
    """With noise, as from augmentation."""

    def __init__(self, count: int) -> None:
        self.rows = torch.randn(count, 4)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Any:
        return self.rows[index] + torch.randn(4) / 10 + random.random() / 10


class Stream(IterableDataset):  # type: ignore[misc]
    def __iter__(self) -> Any:
        return (torch.randn(4) for _ in range(16))


class Resumable:
    """A loader that keeps its own place, and has no length."""

    def __init__(self) -> None:
        self.batches, self.place = torch.randn(4, 4, 4), 0

    def __iter__(self) -> Any:
        while self.place < len(self.batches):
            self.place += 1
            yield self.batches[self.place - 1]
        self.place = 0

    def state_dict(self) -> dict[str, int]:
        return {"place": self.place}

    def load_state_dict(self, state: dict[str, int]) -> None:
        self.place = state["place"]


class Sized(Resumable):
    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Any:
        self.place %= len(self)  # nobody reads past its last batch
        return super().__iter__()


class Model(pl.LightningModule):  # type: ignore[misc]
    steps = 0

    def __init__(self, traits: list[str], lr: float = 0.01, place: object = None) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.layers = torch.nn.Sequential(
            torch.nn.Linear(4, 8), torch.nn.Dropout(), torch.nn.Linear(8, 4)
        )

    def on_train_epoch_start(self) -> None:
        self.weight = 1 + self.current_epoch

    def training_step(self, batch: Any) -> Any:
        return getattr(self, "weight", 1) * (self.layers(batch) - batch).square().mean()

    def on_before_optimizer_step(self, _: object) -> None:
        if hasattr(self, "is_counted"):
            Model.steps += 1
            pace(Model.steps)

    def validation_step(self, batch: Any) -> None:
        self.log("score", (self.layers(batch) - batch).square().mean() + self.current_epoch)

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.Adam(self.parameters(), self.hparams.lr)
        schedulers = torch.optim.lr_scheduler
        return [optimizer], [
            {"scheduler": schedulers.ExponentialLR(optimizer, 0.9), "interval": "epoch"},
            {"scheduler": schedulers.ExponentialLR(optimizer, 0.99), "interval": "step"},
            {"scheduler": schedulers.ReduceLROnPlateau(optimizer, patience=0), "monitor": "score"},
        ]


def loader_for(traits: list[str]) -> Any:
    if "resumable" in traits:
        return Resumable() if "stream" in traits else Sized()
    if "stream" in traits:
        return DataLoader(Stream(), 4)
    return DataLoader(
        Rows(16 * int(os.environ.get("WORLD_SIZE", 1))),
        batch_size=2 if "accumulate" in traits else 4,
        shuffle=True,
        num_workers=1 if "workers" in traits else 0,
        generator=torch.Generator().manual_seed(1) if "generator" in traits else None,
    )


def fit(traits: list[str], fold: int) -> Model:
    torch.manual_seed(fold)
    random.seed(fold)
    model = Model(traits, place=None if "tuner" in traits else Path())  # which is no plain value
    loader, held_out = loader_for(traits), DataLoader(Rows(4), 4)
    best = ModelCheckpoint(monitor="score")
    last = ModelCheckpoint("own", every_n_train_steps=3, save_last=True)
    trainer = pl.Trainer(
        accelerator="cpu",
        devices=int(os.environ.get("WORLD_SIZE", 1)),
        max_epochs=10 if {"best", "steps"} & {*traits} else 3,
        max_steps=10 if "steps" in traits else -1,
        val_check_interval=2 if "steps" in traits else 1.0,
        accumulate_grad_batches=2 if "accumulate" in traits else 1,
        callbacks=[best, EarlyStopping("score", patience=2)] if "best" in traits else [last],
        enable_progress_bar="best" in traits,
        enable_model_summary=False,
    )
    if "tuner" in traits:
        Tuner(trainer).lr_find(model, loader, held_out, num_training=3, update_attr=False)
    model.is_counted = True
    own = "own/last.ckpt" if "own-resume" in traits and os.path.exists("own/last.ckpt") else None
    trainer.fit(model, loader, held_out, ckpt_path=own, weights_only=False)
    if "best" in traits:
        best_model = Model.load_from_checkpoint(best.best_model_path, weights_only=False)
        model.add_module("best", best_model)
    return model


def main(traits: list[str]) -> None:
    models = [fit(traits, fold) for fold in range(2 if "folds" in traits else 1)]
    print_result(torch.nn.ModuleList(models), Model.steps)


if __name__ == "__main__":
    main(sys.argv[1:])
