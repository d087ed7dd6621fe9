"""The pod's agent, as the hook sees it."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from pathlib import Path

# The agent makes this anew for each start of the job, and reads it at the job's end.
JOURNAL = Path(__file__).parent.parent / "journal"

# Read now, since a script may change its environment.
FOLDER = Path(os.environ.get("RECLAIM_CHECKPOINT_DIR", ""))
OFFERED = os.environ.get("RECLAIM_RESUME_FROM")
NOTICE_FILE = os.environ.get("RECLAIM_NOTICE_FILE", "")
WORD_FILE = os.environ.get("RECLAIM_WORD_FILE", "")

WORD_BYTES = 900  # well within what a pipe takes in one piece


def say(word: str) -> None:
    """It never waits, and with no agent to hear it does nothing."""
    line = " ".join(word.splitlines()).encode(errors="replace")[:WORD_BYTES]
    with suppress(OSError), open(os.open(WORD_FILE, os.O_WRONLY | os.O_NONBLOCK), "wb", 0) as pipe:
        pipe.write(line + b"\n")


def log(message: str) -> None:
    print(f"reclaim-agent: {message}", file=sys.stderr, flush=True)


def excuse(reason: str) -> None:
    """The agent logs it, and puts it on the receipt of a recall that gets no save."""
    say(f"unsaved {reason}")


def notice() -> str | None:
    """The id of the notice in force."""
    if not os.access(NOTICE_FILE, os.F_OK):  # as at nearly every step, and cheaper than an error
        return None
    try:
        return str(json.loads(Path(NOTICE_FILE).read_bytes())["id"])
    except (OSError, ValueError, KeyError):
        return None
