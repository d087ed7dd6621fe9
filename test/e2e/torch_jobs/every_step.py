"""every_step.py SCRIPT TRAITS...: recalls the script at each of its steps, for each set of traits.

Importing takes far longer than training, so each start is a fork of this process, and this process
plays the agent to it. Run it with `--save auto`. It prints each difference from an unbroken run.
"""

import importlib
import os
import re
import select
import shutil
import signal
import sys
import tempfile
import traceback
from contextlib import suppress
from pathlib import Path

script = importlib.import_module(sys.argv[1])
if any("lora" in each for each in sys.argv):
    importlib.import_module("peft")
importlib.import_module("torch._dynamo")  # as each optimizer would
if "lightning" in sys.modules:
    with suppress(ImportError):
        importlib.import_module("gcsfs")  # as each fit would, which takes longer than the fit
agent = importlib.import_module("reclaim_hook.agent")

PATIENCE = 120


def become(traits: list[str], run: Path, offered: str | None, pause_at: int | None) -> None:
    (run / "disk").mkdir(exist_ok=True)
    os.chdir(run / "disk")
    vars(agent).update(FOLDER=run.parent / "volume", JOURNAL=Path(tempfile.mkdtemp(dir=run)))
    vars(agent).update(NOTICE_FILE=str(run / "notice"), WORD_FILE="/dev/stdout", OFFERED=offered)
    if pause_at:
        os.environ.update(PAUSE_AT=str(pause_at), PAUSE_FOR=str(run / "notice"))
    script.main(traits)


def start(traits: list[str], run: Path, offered: str | None, pause_at: int | None) -> str:
    """With `pause_at`, gives notice there and kills the script at its save. Returns its output."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        os.setsid()
        signal.alarm(2 * PATIENCE)  # should this process's parent be killed
        os.dup2(writing, 1)
        os.dup2(writing, 2)
        try:
            become(traits, run, offered, pause_at)
        except BaseException:
            traceback.print_exc()
        os._exit(0)
    os.close(writing)
    output = ""
    while select.select([reading], [], [], PATIENCE)[0] and (more := os.read(reading, 1 << 16)):
        output += more.decode(errors="replace")
        if "paused" in output and not (run / "notice").exists():
            (run / "draft").write_text('{"id": "n1"}')
            (run / "draft").rename(run / "notice")
        if re.search(r"paused.*(?<!un)saved /\S+\n|ended with \w+\n", output, re.DOTALL):
            break
    os.killpg(child, signal.SIGKILL)
    os.waitpid(child, 0)
    os.close(reading)
    return output


def play(traits: list[str], pause_at: int | None) -> str:
    """As in a pod, only the volume lasts, unless the script is to find its own saves."""
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as disks,
        tempfile.TemporaryDirectory() as kept,
    ):
        run = Path(disks, "run")
        run.mkdir()
        Path(disks, "volume").symlink_to(kept)
        output = start(traits, run, None, pause_at)
        if saves := pause_at and re.findall(r"paused.*?(?<!un)saved (/\S+)", output, re.DOTALL):
            (run / "notice").unlink()
            if "own-resume" not in traits:
                shutil.rmtree(run / "disk", ignore_errors=True)
            output = start(traits, run, saves[0], None)
        return output


def result(output: str) -> tuple[int, str]:
    found = re.search(r"ran (\d+) steps, and ended with (\w+)", output)
    return (int(found[1]), found[2]) if found else (-1, output)


for traits in (each.split(",") for each in sys.argv[2:]):
    steps, weights = result(play(traits, None))
    print(f"{traits}: {steps} steps" if steps > 0 else f"differs: {traits}: {weights}", flush=True)
    for step in range(1, steps + 1):
        if (found := result(play(traits, step))) != (steps - step, weights):
            print(
                f"differs: {traits} at step {step}: {found[0]} more, {found[1][-3000:]}", flush=True
            )
