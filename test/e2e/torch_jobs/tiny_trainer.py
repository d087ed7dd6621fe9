"""A Trainer on a model made from a config."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainerCallback, TrainingArguments


def tiny_trainer(
    folder: str,
    steps: int,
    save_steps: int = 10**9,
    callback: TrainerCallback | None = None,
) -> Trainer:
    def collate(rows: list[torch.Tensor]) -> dict[str, torch.Tensor]:
        return {"input_ids": torch.stack(rows), "labels": torch.stack(rows)}

    torch.manual_seed(0)
    config = GPT2Config(vocab_size=64, n_positions=8, n_embd=16, n_layer=1, n_head=2)
    arguments = TrainingArguments(
        folder,
        max_steps=steps,
        save_steps=save_steps,
        use_cpu=True,
        disable_tqdm=True,
        report_to="none",
    )
    rows = list(torch.randint(64, (32, 8)))
    return Trainer(
        GPT2LMHeadModel(config), arguments, collate, rows, callbacks=[callback or TrainerCallback()]
    )
