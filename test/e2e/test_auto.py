"""`save: auto`: scripts that know nothing of reclaimd are recalled in mid-run, and end with the
weights of an unbroken run."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pytest
from agent_rig import Agent, agent
from contract import LONG_NOTICE, LONG_PROMISE, lend, wait_for_mode, wait_for_outcome
from pytorch import JOBS, python

from lab import NAMESPACE, Cohort, Object, dig, policy_of, promising, wait_for, yielding
from lab.frameworks import ENVIRONMENT, installed, python_command
from lab.scene import run
from lab.terms import priced
from lab.witness import time_of

__all__ = ["agent"]  # fixture

PATIENCE = 300  # importing takes long on a loaded machine
AUTO = {"reclaimd.io/save": "auto"}
RESULT = re.compile(r"ran (\d+) steps, and ended with (\w+)")


def command_for(script: str, *arguments: str, ranks: int = 1) -> list[str]:
    has_lightning = "any_lightning" in (script, *arguments)
    return python_command(
        f"{JOBS / script}.py", *arguments, has_lightning=has_lightning, ranks=ranks
    )


def environment_for(*arguments: str) -> dict[str, str]:
    has_lora = any("lora" in each for each in arguments)
    return ENVIRONMENT | ({"PYTHONPATH": installed("peft")} if has_lora else {})


def as_a_pods_rank(script: str) -> str:
    """One of two. Each start's ranks meet at a file of their own, and have the same arguments."""
    rank = "RANK=$JOB_COMPLETION_INDEX WORLD_SIZE=2 LOCAL_RANK=0 MASTER_ADDR=127.0.0.1"
    place = "/checkpoints/.ranks$PAUSE_AT"
    return f"{rank} {python()} {JOBS}/one_rank.py {place} {JOBS / script}.py plain"


def paused_at(step: int, line: str) -> str:
    """Its first start cannot pass that step before the notice, or end before the eviction."""
    pause = f'export PAUSE_AT={step} PAUSE_FOR="$RECLAIM_NOTICE_FILE"'
    return f'[ "$RECLAIM_RESUME_FROM" ] || {pause}; {line}'


def variant(
    script: str, *traits: str, step: int, ranks: int = 1, pods: int = 1, is_long: bool = True
) -> object:
    name = "-".join([script[4:], *traits, f"{ranks}-ranks-in-{pods}"])
    marks = [pytest.mark.long] if is_long else []
    return pytest.param(script, traits, step, ranks, pods, id=name, marks=marks)


@pytest.mark.parametrize(
    ("script", "traits", "step", "ranks", "pods"),
    [
        variant("any_trainer", step=6, is_long=False),
        variant("any_trainer", "lora", step=5),
        variant("any_trainer", step=6, ranks=2),
        variant("any_trainer", step=6, ranks=2, pods=2),
        variant("any_lightning", step=8),  # an epoch's last batch
        variant("any_lightning", step=6, ranks=2),
    ],
)
def test_an_unmodified_script_ends_with_the_weights_of_an_unbroken_run(
    cohort: Cohort,
    tmp_path: Path,
    script: str,
    traits: Sequence[str],
    step: int,
    ranks: int,
    pods: int,
) -> None:
    command = command_for(script, *traits, ranks=ranks)
    # Ranks ask each other at every step only if steps are slow.
    env = environment_for(*traits) | {"STEP_SECONDS": "2.1" if ranks > 1 else "0"}
    unbroken = subprocess.check_output(command, env=env, cwd=tmp_path, text=True, timeout=PATIENCE)
    steps, weights = RESULT.findall(unbroken)[0]

    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    terms = priced(yielding(LONG_NOTICE, saverDiscountPercent=25), "36")
    cohort.policy(policy_of({owner: promising(LONG_PROMISE), borrower: terms}, currency="USD"))
    wait_for_mode(cohort, "enforce")
    line = paused_at(step, shlex.join(command) if pods == 1 else as_a_pods_rank(script))
    stay = "until [ -e /checkpoints/done ]; do sleep 0.1; done"
    options: Object = {"command": ("sh", "-c", f"cd /tmp; {line} && {stay}"), "annotations": AUTO}
    loan = run(cohort, borrower, "loan", 8 // pods, pods=pods, agent=True, env=env, **options)
    loan.wait_for_output("paused", PATIENCE)
    claim = cohort.submit(owner, "claim", 8)
    recall = loan.wait_for_phase("Released", timeout=PATIENCE)
    checkpoint = recall["status"]["checkpoint"]
    assert (checkpoint["verdict"], checkpoint["step"]) == ("Valid", step)
    assert time_of(recall, "evictedAt") < time_of(recall, "evictAt")
    claim.wait_for_verdict("Kept")
    claim.delete()

    resume = wait_for_outcome(loan, "Resumed", PATIENCE)["resume"]
    assert (resume["evidence"], resume["step"]) == ("Word", step)
    (loan.checkpoints / "done").touch()
    loan.wait_complete(PATIENCE)
    assert RESULT.findall(loan.output()) == [(str(int(steps) - step), weights)] * ranks
    assert list(loan.checkpoints.glob("*auto*")) == []

    def savers() -> list[tuple[str, str | None]]:
        states = cohort.api.list("ConfigMap", NAMESPACE)
        texts = (each.get("data", {}).get("savers.json", "[]") for each in states)
        known = (each for text in texts for each in json.loads(text))
        return [(k["recipe"], k.get("failure")) for k in known if k["namespace"] == loan.namespace]

    assert wait_for("it to be a known saver", savers) == [("unused+auto", None)]


@pytest.mark.long
@pytest.mark.parametrize(
    ("script", "variants"),
    [
        ("any_trainer", "plain lora only-model own-resume best folds"),
        (
            "any_lightning",
            "plain accumulate,generator steps workers stream resumable resumable,stream "
            "own-resume best folds tuner",
        ),
    ],
)
def test_a_notice_at_any_step_changes_no_weight_and_repeats_no_step(
    agent: Agent, script: str, variants: str
) -> None:
    agent.env |= environment_for(variants) | {"RECLAIM_SIGNAL": ""}
    command = agent.command(command_for("every_step", script, *variants.split()), "--save=auto")
    output = subprocess.check_output(command, env=agent.env, text=True, timeout=1800)
    assert "differs" not in output, output
    assert len(re.findall(r": \d+ steps$", output, re.MULTILINE)) == len(variants.split())


@pytest.mark.long
def test_a_trial_does_not_go_on_from_one_that_an_exception_ended(agent: Agent) -> None:
    agent.env |= ENVIRONMENT | {"RECLAIM_SIGNAL": ""}
    line = f"cd {agent.folder}; {shlex.join(command_for('any_trainer', 'pruned'))}"
    agent.start(["sh", "-c", line], "--save=auto")
    assert agent.process.wait(PATIENCE) == 0, agent.output()
    assert "ran 15 steps" in agent.output()


def try_auto(agent: Agent, command: Sequence[str], after: str) -> subprocess.CompletedProcess[str]:
    words = [*agent.program, "try", "--save=auto", f"--after={after}", "--", *command]
    env = agent.env | ENVIRONMENT | {"RECLAIM_SIGNAL": ""}
    return subprocess.run(
        words, env=env, cwd=agent.folder, capture_output=True, text=True, timeout=900
    )


@pytest.mark.long
def test_try_recalls_a_trainer_and_sees_it_resume(agent: Agent) -> None:
    line = paused_at(1, shlex.join(command_for("any_trainer", "folds")))
    result = try_auto(agent, ["sh", "-c", line], "1s")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "resumed  yes, from step 1 (evidence: Word)" in result.stdout
    assert "ran 19 steps" in result.stdout


@pytest.mark.long
def test_a_save_that_fails_is_explained_and_the_training_goes_on(agent: Agent) -> None:
    agent.env |= ENVIRONMENT | {"RECLAIM_SIGNAL": ""}
    line = f"cd {agent.folder}; rmdir checkpoints; touch checkpoints"
    line += (
        f"""; echo '{{"id": 1}}' > $RECLAIM_NOTICE_FILE; {shlex.join(command_for("any_trainer"))}"""
    )
    agent.start(["sh", "-c", line], "--save=auto")
    assert agent.process.wait(PATIENCE) == 0
    assert "cannot save step 1: NotADirectoryError" in agent.output()
    assert "ran 10 steps" in agent.output()


@pytest.mark.long
def test_ranks_train_on_without_the_hook_if_one_of_them_lacks_it(agent: Agent) -> None:
    (agent.folder / "rank.py").write_text(f"""
import datetime, os, sys
sys.path.append({str(JOBS)!r})
import any_trainer, reclaim_hook.ranks
reclaim_hook.ranks.Ranks.patience = datetime.timedelta(seconds=1)
if os.environ["RANK"] == "1":
    any_trainer.Trainer.train = any_trainer.Trainer.train.__wrapped__
os.chdir({str(agent.folder)!r})
any_trainer.main([])
""")
    agent.env |= ENVIRONMENT | {"RECLAIM_SIGNAL": ""}
    agent.start(python_command(str(agent.folder / "rank.py"), ranks=2), "--save=auto")
    assert agent.process.wait(PATIENCE) == 0, agent.output()
    assert "not every rank has the hook" in agent.output()
    assert agent.output().count("ran 10 steps") == 2


@pytest.mark.long
def test_a_trainer_that_saves_on_sigterm_does_not_go_on_to_its_final_model(agent: Agent) -> None:
    agent.env |= ENVIRONMENT | {"RECLAIM_SIGNAL": "", "STEP_SECONDS": "1", "PAUSE_AT": "1000"}
    line = f"cd {agent.folder}; exec {shlex.join(command_for('any_trainer', 'jit', 'best'))}"
    agent.start(["sh", "-c", line], "--save=auto")
    wait_for("a save", lambda: any(agent.folder.glob("out/checkpoint-*")), PATIENCE, agent.output)
    assert agent.terminate() == 143
    assert "ended with" not in agent.output()
    assert not list(agent.checkpoints.glob("auto-*"))


def test_a_job_with_nothing_to_hook_is_told_so_on_its_receipt(cohort: Cohort) -> None:
    owner, borrower = lend(cohort)
    loan = run(cohort, borrower, "loan", 8, agent=True, annotations=AUTO)
    wait_for("its agent", lambda: dig(loan.agents()[0], "status.startedAt"))
    cohort.submit(owner, "claim", 8)

    reason = wait_for("a reason", lambda: dig(loan.recalls()[0], "status.checkpoint.reason"))
    assert "no Trainer of Transformers or Lightning" in reason
    assert dig(loan.recalls()[0], "status.phase") == "Warned"


def test_python_is_as_it_was_and_its_own_sitecustomize_runs(agent: Agent) -> None:
    (agent.folder / "sitecustomize.py").write_text("print('customized')\nis_ours = True")
    agent.env["PYTHONPATH"] = str(agent.folder)
    script = "import sitecustomize, sys; print(sitecustomize.is_ours, sys.path[1])"
    result = agent.run([sys.executable, "-c", script], "--save=auto")

    first, is_ours, hook = result.stdout.split()
    assert (result.returncode, first, is_ours) == (0, "customized", "True")
    assert "no Trainer of Transformers or Lightning" in result.stderr
    assert "reclaim-hook" in hook
    assert not os.path.exists(hook)


def test_a_trainer_that_cannot_be_hooked_is_still_imported(agent: Agent) -> None:
    (agent.folder / "transformers").mkdir()
    (agent.folder / "transformers/trainer.py").write_text("print('imported')")
    agent.env["PYTHONPATH"] = str(agent.folder)
    result = agent.run([sys.executable, "-c", "import transformers.trainer"], "--save=auto")

    assert (result.returncode, result.stdout) == (0, "imported\n")
    assert "cannot hook this version of transformers.trainer" in result.stderr


@pytest.mark.parametrize(("code", "left"), [(0, 3), (1, 5)])
def test_only_a_job_that_succeeds_loses_its_saves_and_only_its_own(
    agent: Agent, code: int, left: int
) -> None:
    names = (
        "auto-aaaaaaaaaaaa-step-1 .auto-aaaaaaaaaaaa auto-bbbbbbbbbbbb-step-1 auto-aaaaaaaaaaaa x"
    )
    script = f"""cd $RECLAIM_CHECKPOINT_DIR; mkdir {names}; ln -s ../x .auto-aaaaaaaaaaaa/link
touch x/kept $PYTHONPATH/journal/aaaaaaaaaaaa; exit {code}"""
    assert agent.run(["sh", "-c", script], "--save=auto").returncode == code
    assert len(list(agent.checkpoints.iterdir())) == left
    assert (agent.checkpoints / "x/kept").exists()
