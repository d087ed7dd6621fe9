"""`reclaimd archive` on a real API server: nothing is ever lost or counted twice."""

import itertools
import os
import resource
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from archive_rig import (
    MARKED,
    PRUNE,
    SEAL,
    SEGMENT,
    Archiver,
    Send,
    archiver_in,
    lines_of,
    offline,
    relay,
    uids,
)
from plugin import answer, kubeconfig_of, reclaim

from lab import GPU, Cohort, Lab, Object, dig, policy_of, promising, wait_for, yielding
from lab.scene import run
from lab.witness import OPEN, is_open

REFUSED = (403, {"message": "not today"})


@pytest.fixture
def archiver(lab: Lab, tmp_path: Path) -> Iterator[Archiver]:
    with archiver_in(lab, tmp_path) as archiver:
        yield archiver


def test_a_real_recall_is_archived_checked_by_its_customer_and_pruned(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    policy = policy_of({owner: promising("10m"), borrower: yielding("1s")})
    policy["tenants"][1]["account"] = "acme"
    cohort.policy(policy)
    loan = run(cohort, borrower, "loan", 8)
    claim = run(cohort, owner, "claim", 8)
    archiver = Archiver(lab.api, lab.kubeconfig, borrower.namespace, tmp_path)
    both = ("--only-namespaces", f"{owner.namespace},{borrower.namespace}")
    loan.delete()
    claim.delete()
    wait_for("the receipts to close", lambda: len(archiver.in_cluster(f"!{OPEN}")) == 2)
    wait_for("the owner's to close", lambda: not is_open(claim.start_receipt()))
    receipts = archiver.in_cluster()

    archiver.once(*both)
    as_customer = ("--kubeconfig", kubeconfig_of(lab, borrower, tmp_path, "view"))
    check = ("verify-receipts", "--public-key", archiver.public_key)
    assert answer(lab, *check, *as_customer)["receipts"] == 2
    listing = lab.kubectl(
        "get", "startreceipts,reclaimreceipts", "-n", borrower.namespace, "-ojson"
    )
    assert "OK: 2 receipts verified" in offline(*check, "-", stdin=listing).stdout
    sources = ("--archive", archiver.store, "--cohort", cohort.name)
    assert len(lines_of(reclaim(lab, "export", "-", *sources).stdout)) == 3

    owner.set_quota(6)
    archiver.once(*both, *PRUNE)
    assert archiver.in_cluster() == []
    assert archiver.verify()["receipts"] == 3
    file = tmp_path / "acme.jsonl"
    offline("export", file, "--no-cluster", "--archive", archiver.store, "--account", "acme")
    assert "OK: 2 receipts verified" in offline(*check, file).stdout
    assert owner.name not in file.read_text()
    assert {each["kind"]: each["status"] for each in lines_of(file.read_text())} == {
        each["kind"]: each["status"] for each in receipts
    }

    def nominal(queue: Object) -> str:
        return str(next(each["quantity"] for each in queue["nominal"] if each["resource"] == GPU))

    assert [
        [(queue["name"], queue.get("account"), nominal(queue)) for queue in each["queues"]]
        for line in archiver.in_segments()
        for each in dig(line, "spec.cohorts", [])
        if each["name"] == cohort.name
    ] == [[(borrower.name, "acme", "0"), (owner.name, None, gpus)] for gpus in ("8", "6")]


def test_what_is_open_or_young_or_of_a_running_job_stays(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: promising("10m")}))
    start = run(cohort, owner, "job", 1).wait_for_verdict("Kept")
    archiver = Archiver(lab.api, lab.kubeconfig, owner.namespace, tmp_path)
    recall = archiver.add("recall", "ReclaimReceipt", spec={"workload": start["spec"]["workload"]})
    old, young = archiver.add("old"), archiver.add("young")
    archiver.once()
    for receipt in (recall, old):
        archiver.edit(receipt, {"metadata": {"labels": {MARKED: "1000"}}})

    archiver.once()

    assert uids(archiver.in_cluster()) == uids([start, recall, young])
    assert uids(archiver.in_segments()) == uids([recall, old, young])
    archiver.edit(young, {"metadata": {"labels": {MARKED: "1000"}}})
    archiver.once("--keep", "forever")
    assert len(archiver.in_cluster()) == 3
    archiver.once("--discard", *PRUNE)
    assert uids(archiver.in_cluster()) == uids([start, recall])


@pytest.mark.parametrize("blow", ["killed before", "killed after", "overtaken"])
def test_at_any_step_nothing_is_lost_or_counted_twice(archiver: Archiver, blow: str) -> None:
    """The step is a request. What overtakes the archiver is the whole pass of a second one."""
    made: list[Object] = []
    victims: list[subprocess.Popen[str]] = []
    left = 0

    def strike(method: str, path: str, send: Send) -> tuple[int, Object]:
        nonlocal left
        left -= "reclaimd.io/v1alpha1" in path
        if left or "reclaimd.io/v1alpha1" not in path:
            return send()
        reply = REFUSED if blow == "killed before" else send()
        if blow == "overtaken":
            archiver.once(*PRUNE)
        else:
            wait_for("its process to be known", lambda: victims)[0].kill()
        return reply

    with relay(archiver.api, strike) as server:
        for step in itertools.count(1):
            left = step
            made += [archiver.add(f"a{step}"), archiver.add(f"b{step}", "ReclaimReceipt")]
            victims.append(archiver.start("--once", *PRUNE, server=server))
            status = victims[0].wait()
            victims.clear()
            if left > 0:
                break
            assert status == (0 if blow == "overtaken" else -signal.SIGKILL)
            assert set(uids(archiver.in_cluster() + archiver.in_segments())) == set(uids(made))
            archiver.once(*PRUNE)
            assert archiver.in_cluster() == []

    assert step > 8
    assert len(uids(archiver.in_segments())) > len(made), "no blow made it store anything twice"
    assert uids(archiver.exported()) == uids(made)
    assert archiver.verify()["receipts"] == len(made)


def test_with_the_store_full_nothing_is_marked_or_pruned(archiver: Archiver) -> None:
    receipt = archiver.add("a")

    def cramp() -> None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    assert "File too large" in archiver.once(*PRUNE, status=1, preexec_fn=cramp)
    assert archiver.in_cluster() == [receipt]
    assert list(archiver.store.iterdir()) == []
    archiver.once(*PRUNE)
    assert uids(archiver.exported()) == uids([receipt])


def test_it_tells_of_a_store_that_is_down_and_catches_up_by_itself(archiver: Archiver) -> None:
    archiver.store.write_text("not a folder")
    receipt = archiver.add("a")

    with archiver.running(*PRUNE):
        wait_for("a backlog", lambda: archiver.metric("pending_receipts") == 1)
        wait_for("a failure", lambda: archiver.metric('failures_total{step="store"}'))
        assert archiver.metric("last_success_timestamp_seconds") == 0
        assert [archiver.get(path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
        assert archiver.in_cluster() == [receipt]

        archiver.store.unlink()
        wait_for("it to be pruned", lambda: archiver.metric("pruned_total") == 1)
        wait_for("success", lambda: archiver.metric("last_success_timestamp_seconds"))
        assert archiver.metric("pending_receipts") == 0
        assert archiver.get("/readyz")[0] == 200

        # Later passes ask the API server only for what is due, and take up a new key.
        offline("keygen", archiver.folder / "new")
        (archiver.folder / "new.key").replace(archiver.key)
        for name in "bc":
            archiver.add(name)
            wait_for("it to be pruned", lambda: not archiver.in_cluster())

    assert "which was not given" in archiver.verify(status=1)["problems"][0]
    assert archiver.verify("--public-key", archiver.folder / "new.pub")["receipts"] == 3


def test_a_mark_that_is_refused_neither_fills_the_store_nor_stops_the_rest(
    archiver: Archiver,
) -> None:
    made = [archiver.add("a"), archiver.add("b")]
    refusing = True

    def refuse(method: str, path: str, send: Send) -> tuple[int, Object]:
        return REFUSED if refusing and "/startreceipts/a" in path else send()

    with relay(archiver.api, refuse) as server, archiver.running(*PRUNE, server=server):
        wait_for("three tries", lambda: archiver.metric('failures_total{step="mark"}') >= 3)
        assert archiver.in_cluster() == made[:1]
        refusing = False
        wait_for("it to be pruned", lambda: not archiver.in_cluster())
    assert uids(archiver.in_segments()) == uids(made)


def edit_during(archiver: Archiver, receipt: Object, request: str) -> None:
    def meddle(method: str, path: str, send: Send) -> tuple[int, Object]:
        if method == request:
            archiver.edit(receipt, {"status": {"message": "edited"}})
        return send()

    with relay(archiver.api, meddle) as server:
        archiver.once(*PRUNE, server=server)
    assert len(archiver.in_cluster()) == 1


def messages(records: list[Object]) -> list[str]:
    return [each["status"]["message"] for each in records if "status" in each]


def test_a_receipt_that_changes_before_its_mark_is_archived_again_and_the_later_version_wins(
    archiver: Archiver,
) -> None:
    edit_during(archiver, archiver.add("a"), "PATCH")
    archiver.once(*PRUNE)

    assert messages(archiver.exported()) == ["edited"]
    assert "also sealed with other content" in archiver.verify()["notes"][0]


@pytest.mark.exclusive  # meanwhile every report on the whole cluster is incomplete
def test_an_edit_after_the_mark_is_not_sealed_pruned_or_counted_until_it_is_accepted(
    lab: Lab, archiver: Archiver
) -> None:
    receipt = archiver.add("a", status={"message": "true"})
    edit_during(archiver, receipt, "DELETE")
    edited = archiver.in_cluster()

    assert "was edited after it was archived" in archiver.once(*PRUNE, status=1)
    with archiver.running():
        wait_for("a whole pass", lambda: archiver.metric("last_success_timestamp_seconds"))
        assert archiver.metric("edited_receipts") == 1
    assert archiver.in_cluster() == edited
    assert messages(archiver.in_segments()) == ["true"]
    export = ("export", "-", "-n", archiver.namespace)
    assert messages(lines_of(reclaim(lab, *export, "--archive", archiver.store).stdout)) == ["true"]
    assert "archived version was not read" in reclaim(lab, *export, status=1).stderr

    archiver.edit(receipt, {"metadata": {"labels": {MARKED: None}}})
    archiver.once(*PRUNE)
    assert archiver.in_cluster() == []
    assert messages(archiver.exported()) == ["edited"]


def test_a_pass_that_cannot_prune_is_no_success(archiver: Archiver) -> None:
    archiver.add("a")
    refusing = True

    def refuse(method: str, path: str, send: Send) -> tuple[int, Object]:
        return REFUSED if refusing and method == "DELETE" else send()

    with relay(archiver.api, refuse) as server, archiver.running(*PRUNE, server=server):
        wait_for("two passes", lambda: archiver.metric('failures_total{step="prune"}') >= 2)
        assert archiver.metric("last_success_timestamp_seconds") == 0
        refusing = False
        wait_for("success", lambda: archiver.metric("last_success_timestamp_seconds"))


def test_a_check_of_the_cluster_waits_for_the_archiver_but_misses_a_seal_that_is_gone(
    lab: Lab, archiver: Archiver
) -> None:
    check = ("verify-receipts", "--public-key", archiver.public_key, "-n", archiver.namespace)
    archived = archiver.add("a")
    archiver.once()
    archiver.add("finished-since")
    assert reclaim(lab, *check).stdout == (
        "1 receipt with no seal, which nothing vouches for\nOK: 1 receipt verified\n"
    )

    archiver.edit(archived, {"metadata": {"annotations": {SEAL: None}}})
    assert f"{archiver.namespace}/a has no seal" in reclaim(lab, *check, status=1).stdout


@pytest.mark.parametrize("harm", ["lost", "changed"])
def test_a_mark_that_the_store_does_not_bear_out_prunes_nothing(
    archiver: Archiver, harm: str
) -> None:
    receipt = archiver.add("a")
    archiver.once()
    segment = archiver.store / archiver.in_cluster()[0]["metadata"]["annotations"][SEGMENT]
    text = segment.read_text()
    if harm == "lost":
        shutil.rmtree(archiver.store)
    else:
        segment.unlink()
        segment.write_text(text.replace("sealedAt", "sealedat"))

    assert "will be archived again" in archiver.once(*PRUNE)

    (marks,) = [each["metadata"]["annotations"] for each in archiver.in_cluster()]
    assert marks[SEGMENT] != segment.name
    assert uids(lines_of((archiver.store / marks[SEGMENT]).read_text())) == uids([receipt])


def test_a_copy_restored_from_a_backup_counts_once_with_its_mark_or_without(
    lab: Lab, archiver: Archiver
) -> None:
    originals = [archiver.add("early"), archiver.add("late")]
    archiver.once()
    unmarked = archiver.restore(originals[0])
    archiver.restore(archiver.api.get("StartReceipt", "late", archiver.namespace))

    sources = ("-n", archiver.namespace, "--archive", archiver.store)
    both = lines_of(reclaim(lab, "export", "-", *sources).stdout)
    assert uids(both) == uids([unmarked, originals[1]])
    check = ("verify-receipts", "--public-key", archiver.public_key, "-n", archiver.namespace)
    assert "it is a copy, as from a backup" in reclaim(lab, *check, status=1).stdout

    archiver.once(*PRUNE)
    assert archiver.in_cluster() == []
    assert uids(archiver.in_segments()) == uids([*originals, unmarked])
    assert uids(archiver.exported()) == uids(both)
    assert [archiver.verify()[key] for key in ("receipts", "notes")] == [2, []]


def test_only_a_choice_to_discard_prunes_what_is_not_archived(archiver: Archiver) -> None:
    kept = archiver.add("a")
    archiver.once("--discard")
    assert SEAL not in dig(archiver.in_cluster(MARKED)[0], "metadata.annotations", {})
    archiver.once(*PRUNE)
    assert uids(archiver.in_segments()) == uids([kept])

    archiver.add("b")
    archiver.once("--discard", *PRUNE)
    assert archiver.in_cluster() == []
    assert uids(archiver.in_segments()) == uids([kept])


@pytest.mark.long
def test_a_backlog_survives_two_archivers_that_are_killed_again_and_again(
    archiver: Archiver,
) -> None:
    status = {"message": "x" * 4000}
    made = [archiver.add(f"r{number:04}", status=status) for number in range(2500)]

    def is_unmarked(receipt: Object) -> bool:
        found = archiver.api.find(receipt["kind"], receipt["metadata"]["name"], archiver.namespace)
        return found is not None and MARKED not in dig(found, "metadata.labels", {})

    def wait_until_at_most(count: int) -> None:
        # They are marked in the order of their names, and polling the whole list starves the rest.
        wait_for("progress", lambda: not is_unmarked(made[-count - 1]), timeout=600)
        wait_for("the rest", lambda: len(archiver.in_cluster(f"!{MARKED}")) <= count, timeout=600)

    for left in range(2400, -1, -400):
        pair = [archiver.start("--interval", "1s", *PRUNE) for _ in range(2)]
        try:
            wait_until_at_most(left)
        finally:
            for process in pair:
                process.kill()
                process.wait()
    archiver.once(*PRUNE)

    assert archiver.in_cluster() == []
    assert uids(archiver.exported()) == uids(made)
    assert archiver.verify()["receipts"] == len(made)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 2, '"--store" is needed'),
        (["--store=x"], 2, '"--key" is needed'),
        (["--discard", "--store=x"], 2, "takes no --store"),
        (["--discard=false"], 2, "takes no value"),
        (["--discard", "--keep=30"], 2, "is no time to keep"),
        (["--discard", "--keep="], 2, "needs a value"),
        (["--discard", "--interval=0"], 2, "is no interval"),
        (["--discard", "--only-namespaces=a,"], 2, "is no list of namespaces"),
        (["--store=gs://x", "--key=x"], 1, "is no store"),
        (["--store=x", "--key=/dev/null"], 1, "no unencrypted Ed25519 private key"),
    ],
)
def test_misuse_is_refused_before_it_connects(flags: list[str], status: int, message: str) -> None:
    command = ["reclaimd", "archive", "--kubeconfig", os.devnull, *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status
    assert message in result.stderr
