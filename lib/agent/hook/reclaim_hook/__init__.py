"""Has a Trainer save on notice and resume. docs/reference/auto.md has the rules for users.

It runs in the job's Python, from 3.9 on. The adapters, `huggingface` and `lightning`, know their
framework and call `training`, which agrees with the other `ranks`, keeps saves on a `shelf`, and
speaks to the `agent`.
"""
