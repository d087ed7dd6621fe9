"""framework_samples.py FRAMEWORK {save|load} PATH: a framework saves twice in its own way, or loads
what the agent named and prints the step."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

action, path = sys.argv[2], Path(sys.argv[3])


def lightning() -> Any:
    import lightning
    import torch

    class Model(lightning.LightningModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch: Any) -> Any:
            return self.layer(batch).sum()

        def configure_optimizers(self) -> Any:
            return torch.optim.Adam(self.parameters())

    def fit(epochs: int, resume: Path | None = None, **options: Any) -> Any:
        trainer = lightning.Trainer(max_epochs=epochs, enable_progress_bar=False, **options)
        trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(1, 4)), ckpt_path=resume)
        return trainer

    if action == "load":
        return fit(2, path, logger=False, enable_checkpointing=False).global_step
    fit(9, default_root_dir=path)
    fit(2, default_root_dir=path).save_checkpoint(path / "best.ckpt", weights_only=True)
    return None


def deepspeed(tag: str | None = None) -> Any:
    import deepspeed
    import torch

    deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False  # which it would compile
    torch.distributed.init_process_group(
        "gloo", store=torch.distributed.HashStore(), rank=0, world_size=1
    )
    model = torch.nn.Linear(4, 1)
    config = {"train_batch_size": 1, "zero_optimization": {"stage": 1}}
    engine = deepspeed.initialize(
        model=model, optimizer=torch.optim.Adam(model.parameters()), config=config
    )[0]
    if action == "load":
        assert engine.load_checkpoint(*((path, None) if tag else (path.parent, path.name)))[0]
        return engine.global_steps
    for step in (1, 2):
        engine.backward(engine(torch.ones(1, 4)).sum())
        engine.step()
        engine.save_checkpoint(path / f"epoch=0-step={step}.ckpt" if tag else path, tag)
    return None


def deepspeed_for_lightning() -> Any:
    """The call that Lightning's strategy makes, which itself runs only on a GPU."""
    return deepspeed("checkpoint")


def orbax() -> Any:
    import numpy
    import orbax.checkpoint as ocp

    with ocp.CheckpointManager(path.parent if action == "load" else path / "run") as manager:
        if action == "load":
            return int(manager.restore(int(path.name), args=ocp.args.StandardRestore())["step"])
        for step in (1, 2):
            manager.save(step, args=ocp.args.StandardSave({"w": numpy.ones(4), "step": step}))
    return None


def keras(name: str = "model.{epoch:02d}-{loss:.2f}.keras") -> Any:
    import keras
    import numpy

    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.Adam(0.1), "mse")
    weights_only = name.endswith(".h5")
    if action == "save":
        saver = keras.callbacks.ModelCheckpoint(path / name, save_weights_only=weights_only)
        model.fit(numpy.ones((1, 4)), numpy.full(1, 9.0), epochs=2, callbacks=[saver], verbose=0)
    elif weights_only:
        model.optimizer.build(model.trainable_variables)
        model.load_weights(path)
    else:
        model = keras.saving.load_model(path)
    return int(model.optimizer.iterations)


def keras_weights() -> Any:
    return keras("cp-{epoch:04d}.weights.h5")


framework: Callable[[], Any] = globals()[sys.argv[1]]
print("step", framework())
