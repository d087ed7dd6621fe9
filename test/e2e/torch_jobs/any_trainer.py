"""any_trainer.py [TRAIT...]: a Trainer that knows nothing of reclaimd. An epoch has four steps."""

import os
import sys
from contextlib import suppress
from typing import Any

import torch
from pace import pace, print_result
from transformers import (
    EarlyStoppingCallback,
    GPT2Config,
    GPT2LMHeadModel,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)
from transformers.trainer_utils import get_last_checkpoint

EACH_EPOCH = {"eval_strategy": "epoch", "save_strategy": "epoch"}
SETTINGS: dict[str, dict[str, Any]] = {
    "lora": {
        "gradient_accumulation_steps": 2,
        "per_device_train_batch_size": 2,
        "save_steps": 3,
        "save_total_limit": 1,
    },
    "only-model": {"save_only_model": True, "save_steps": 3},
    "own-resume": {"save_steps": 3},
    "pruned": {"save_steps": 3},
    "best": EACH_EPOCH
    | {"load_best_model_at_end": True, "greater_is_better": True, "max_steps": 40},
    "jit": {"enable_jit_checkpoint": True},
}


class Pruned(Exception):
    pass


class Steps(TrainerCallback):  # type: ignore[misc]
    count = 0
    pruned_at = 0

    def on_pre_optimizer_step(self, *_: object, **__: object) -> None:
        self.count += 1
        if self.count == self.pruned_at:
            raise Pruned
        pace(self.count)


def train(traits: list[str], fold: int, steps: Steps) -> Trainer:
    torch.manual_seed(fold)
    config = GPT2Config(vocab_size=64, n_positions=8, n_embd=16, n_layer=1, n_head=2)
    model = GPT2LMHeadModel(config)
    if "lora" in traits:
        from peft import LoraConfig, get_peft_model

        model = get_peft_model(model, LoraConfig(r=2, lora_dropout=0.1, fan_in_fan_out=True))
    tokens = torch.randint(64, (16 * int(os.environ.get("WORLD_SIZE", 1)), 8))
    rows = [{"input_ids": each, "labels": each} for each in tokens]
    settings: dict[str, Any] = {"max_steps": 10, "per_device_train_batch_size": 4}
    for trait in traits:
        settings |= SETTINGS.get(trait, {})
    arguments = TrainingArguments(
        "out", learning_rate=0.01, use_cpu=True, disable_tqdm=True, report_to="none", **settings
    )
    callbacks = [steps, EarlyStoppingCallback(2)] if "best" in traits else [steps]
    trainer = Trainer(model, arguments, train_dataset=rows, eval_dataset=rows, callbacks=callbacks)
    resumes = "own-resume" in traits and os.path.isdir("out")
    trainer.train(resume_from_checkpoint=get_last_checkpoint("out") if resumes else None)
    return trainer


def main(traits: list[str]) -> None:
    steps = Steps()
    if "pruned" in traits:  # a trial that a search gives up
        steps.pruned_at = 5
        with suppress(Pruned):
            train(traits, 7, steps)
    trainers = [train(traits, fold, steps) for fold in range(2 if "folds" in traits else 1)]
    models = torch.nn.ModuleList(each.model for each in trainers)
    print_result(models, steps.count, [each.state.global_step for each in trainers])


if __name__ == "__main__":
    main(sys.argv[1:])
