"""What the tests of the reclaim contract share.

A test that must act during a notice never races it. It makes the notice far longer than the test,
and ends it at will by saving a checkpoint on the borrower's behalf.
"""

import json
import shutil
import struct
from functools import partial
from hashlib import sha256
from typing import Any

from lab import (
    NAMESPACE,
    Cohort,
    Job,
    Object,
    Tenant,
    dig,
    events,
    kueue,
    policy_of,
    promising,
    wait_for,
    yielding,
)
from lab.scene import run
from lab.witness import time_of

# Seconds that a loaded machine may add between a deadline and a signal. Lower bounds get none.
SLACK = 8

LONG_NOTICE = "5m"
LONG_PROMISE = "20m"

UNTIL_DONE = ("sh", "-c", "until [ -e /checkpoints/done ]; do sleep 0.2; done")
LISTENER = """trap 'echo heard' USR1; trap 'exit 143' TERM
[ -z "$RECLAIM_RESUME_FROM" ] || echo resumed > "$RECLAIM_WORD_FILE"
while :; do sleep infinity & wait; done"""


def lend(
    cohort: Cohort,
    gpus: int = 8,
    notice: str = LONG_NOTICE,
    start_within: str = LONG_PROMISE,
    **terms: object,
) -> tuple[Tenant, Tenant]:
    """An owner of `gpus` with a promise, a borrower that owns nothing, and an enforced policy."""
    owner, borrower = cohort.tenant("owner", gpus), cohort.tenant("borrower")
    enforce(cohort, {owner: promising(start_within), borrower: yielding(notice, "spot", **terms)})
    return owner, borrower


def enforce(cohort: Cohort, offers: dict[Tenant, Object | list[Object]]) -> None:
    cohort.policy(policy_of(offers))
    wait_for_mode(cohort, "enforce")


def wait_for_mode(cohort: Cohort, mode: str) -> Object:
    """Returns the part of the policy's status that describes what is in force."""

    def in_force() -> Object | None:
        found: Object = cohort.policy_status()["inForce"]
        return found if found["mode"] == mode else None

    return wait_for(f"the mode {mode}", in_force, detail=cohort.policy_status)


def policy_events(cohort: Cohort, reason: str, config_map: str | None = None) -> list[Object]:
    uid = cohort.api.get("ConfigMap", config_map or cohort.name, NAMESPACE)["metadata"]["uid"]
    return [e for e in events.reported(cohort.api, NAMESPACE, {uid}) if e["reason"] == reason]


def run_listener(cohort: Cohort, tenant: Tenant, name: str, gpus: int, **options: Any) -> Job:
    """A job under the agent that says when it hears a notice, and leaves saving to `save`."""
    annotations = {"reclaimd.io/signal": "SIGUSR1", **options.pop("annotations", {})}
    options |= {"command": ("sh", "-c", LISTENER), "agent": True, "annotations": annotations}
    return run(cohort, tenant, name, gpus, **options)


def save(listener: Job, step: int = 1, *, truncated: bool = False, asked: bool = True) -> None:
    """Saves with proof; if it is `asked` for, once all its pods have heard their notice."""
    wait_for(
        f"{listener} to hear its notice",
        lambda: not asked or listener.output().count("heard\n") >= listener.running(),
        detail=listener.describe,
    )
    header = json.dumps({"w": {"dtype": "U8", "shape": [4], "data_offsets": [0, 4]}}).encode()
    content = struct.pack("<Q", len(header)) + header + b"1234"
    draft = listener.checkpoints / ".draft"
    draft.mkdir()
    (draft / "model.safetensors").write_bytes(content[:-2] if truncated else content)
    entry = {
        "path": "model.safetensors",
        "size": len(content),
        "sha256": sha256(content).hexdigest(),
    }
    manifest = {"version": 1, "step": step, "files": [entry]}
    (draft / "reclaim-manifest.json").write_text(json.dumps(manifest))
    shutil.rmtree(listener.checkpoints / f"step-{step}", ignore_errors=True)
    draft.rename(listener.checkpoints / f"step-{step}")


def wait_told(job: Job) -> float:
    """The eviction time on its pods, once its notice is running and they all bear that time."""
    evict_at = time_of(job.wait_for_phase("Warned"), "evictAt")
    wait_for(
        f"the pods of {job} to be told {evict_at}",
        lambda: list(job.notices().values()) == [evict_at] * job.running(),
        detail=job.notices,
    )
    return evict_at


def assert_whole_notice(job: Job, notice: float, not_before: float) -> Object:
    """Its node, and its receipt, both say that it had `notice` seconds. Returns the receipt."""
    sigterm = job.wait_for_event("sigterm").time
    recall = job.wait_for_phase("Evicted")
    given, due, done = (time_of(recall, key) for key in ("noticeAt", "evictAt", "evictedAt"))

    assert sigterm >= not_before + notice
    assert not_before <= given
    assert notice <= round(due - given, 3) <= notice + 1
    assert due <= done <= sigterm <= due + SLACK
    return recall


def wait_for_outcome(job: Job, outcome: str, timeout: float = 60) -> Object:
    """The status of its first recall, once that says so."""

    def status() -> Object | None:
        found: Object = job.recalls()[0]["status"]
        return found if dig(found, "resume.outcome") == outcome else None

    return wait_for(f"the outcome {outcome}", status, timeout=timeout, detail=job.describe)


def wait_turned_away(*jobs: Job) -> None:
    """Until each is active, not held, and left pending by Kueue."""
    for job in jobs:
        wait_for(f"{job} to wait in its queue", partial(_is_queued, job), detail=job.describe)


def _is_queued(job: Job) -> bool:
    workload = job.workload()
    return bool(
        dig(workload, "spec.active")
        and "reclaimd.io/held" not in dig(workload, "metadata.annotations", {})
        and kueue.has_turned_away(job.api, workload)
    )


def reasons(events: list[Object]) -> list[str]:
    return [event["reason"] for event in events]
