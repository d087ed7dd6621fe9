"""A Trainer that knows nothing of reclaimd. It pauses after steps 100 and 200, for ever."""

import os
import time

from tiny_trainer import tiny_trainer
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments


class Pace(TrainerCallback):  # type: ignore[misc]
    def on_step_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        if state.global_step in (100, 200):
            print(f"paused at step {state.global_step}", flush=True)
            while not os.path.exists(f"{args.output_dir}/.past-{state.global_step}"):
                time.sleep(0.05)


trainer = tiny_trainer(os.environ["RECLAIM_CHECKPOINT_DIR"], 201, save_steps=100, callback=Pace())
trainer.train()
