"""Has a Hugging Face Trainer save on notice. Copy this file and reclaim.py next to the script.

arguments = TrainingArguments(output_dir=str(reclaim.checkpoint_dir()), ...)
trainer = Trainer(model, arguments, callbacks=[ReclaimCallback()], ...)
trainer.train(resume_from_checkpoint=reclaim.resume_from())
"""

import reclaim
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments


class ReclaimCallback(TrainerCallback):  # type: ignore[misc]
    """Training goes on after the save, so nothing is lost if the notice is withdrawn."""

    def __init__(self) -> None:
        self.notice = reclaim.Notice()

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        if self.notice.is_new():
            control.should_save = True

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        reclaim.resumed(state.global_step)

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: object
    ) -> None:
        if state.global_step >= state.max_steps:
            reclaim.done()
