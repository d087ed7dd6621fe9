"""`export`, `verify-receipts` and `keygen` with no cluster, on an archive of format 1.

The archive is a real recall in the lab, sealed under two keys. Every later version must read it, so
it is never made again.
"""

import base64
import hashlib
import json
import shutil
import stat
import subprocess
import time
from pathlib import Path

import pytest
from archive_rig import FIXTURE, KEYS, SEAL, SEGMENTS, STORE, VERIFY, lines_of, offline, uids

from lab import Object, seconds

MADE_BY = "2026-12-25T12:30:00Z"
FROM_STORE = ("--no-cluster", "--archive", STORE)


def test_a_check_names_the_newest_segment() -> None:
    assert offline(*VERIFY, STORE).stdout == (
        f"4 segments, of which the newest is {SEGMENTS[-1].name}\nOK: 3 receipts verified\n"
    )


@pytest.mark.skipif(time.time() < seconds(MADE_BY), reason="a report ends at the present")
def test_a_report_bills_a_receipt_once_however_often_it_is_stored() -> None:
    period = ("--from", "2026-12", "--to", MADE_BY, "-ocsv")
    once = offline("report", *FROM_STORE, *period).stdout
    amounts = [row.split(",")[11] for row in once.splitlines() if ",acme," in row]
    assert amounts == ["0.014222"]
    assert offline("report", *FROM_STORE, "--archive", SEGMENTS[1], *period).stdout == once


def test_the_documented_format_is_enough_to_check_it_without_the_product(tmp_path: Path) -> None:
    keys = {}
    for block in KEYS.read_text().split("-----BEGIN")[1:]:
        public = base64.b64decode(block.splitlines()[1])[-32:]
        keys[hashlib.sha256(public).hexdigest()[:16]] = f"-----BEGIN{block}"

    def check_seal(record: Object) -> str:
        version, key, signature = record["metadata"].pop("annotations")[SEAL].split(":")
        text = json.dumps(record, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        (tmp_path / "message").write_text(f"reclaimd.io/seal/{version}\n{text}")
        (tmp_path / "signature").write_bytes(base64.b64decode(signature))
        (tmp_path / "key").write_text(keys[key])
        command = "openssl pkeyutl -verify -rawin -pubin -inkey key -in message -sigfile signature"
        subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
        return str(key)

    used = set()
    for number, path in enumerate(SEGMENTS, 1):
        data = path.read_bytes()
        header, *records = lines_of(data.decode())
        assert path.name == f"{number:010}-{hashlib.sha256(data).hexdigest()}.jsonl"
        assert header["spec"]["digest"] == hashlib.sha256(data.partition(b"\n")[2]).hexdigest()
        assert header["spec"]["previous"] == [each.name for each in SEGMENTS[: number - 1]]
        used |= {check_seal(record) for record in (header, *records)}
    assert len(used) == 2


def test_damage_is_named_and_the_rest_is_still_exported(tmp_path: Path) -> None:
    store = Path(shutil.copytree(STORE, tmp_path / "store"))
    changed, missing, torn = (store / path.name for path in SEGMENTS[1:])
    for path, text in [
        (changed, changed.read_text().replace('"Settled"', '"Resumed"')),
        (torn, torn.read_text()[:-50]),
    ]:
        path.unlink()
        path.write_text(text)
    missing.unlink()

    output = offline(*VERIFY, store, status=1).stdout
    assert f"{changed}:3: ReclaimReceipt " in output
    assert f"{torn}:2: torn line, at byte {torn.stat().st_size}" in output
    assert f"{store}: there is no segment 3" in output
    assert output.endswith("FAILED: 5 problems; 1 receipt verified\n")

    result = offline("export", "-", "--no-cluster", "--archive", store, status=1)
    assert f"{torn}:2: torn line" in result.stderr
    assert len(uids(lines_of(result.stdout))) == 2


@pytest.mark.parametrize(
    "choice", [("--account", "acme"), ("--tenant", "team-b"), ("-n", "team-b")]
)
def test_a_customer_gets_their_own_receipts_alone_and_can_check_them(
    tmp_path: Path, choice: tuple[str, str]
) -> None:
    file = tmp_path / "acme.jsonl"
    assert offline("export", file, *FROM_STORE, *choice).stdout.startswith("2 receipts exported")
    assert "team-a" not in file.read_text()
    assert offline(*VERIFY, file).stdout == "OK: 2 receipts verified\n"

    file.write_text(file.read_text().replace('"billedSeconds":', '"billedSeconds":9', 1))
    assert "does not match its seal" in offline(*VERIFY, file, status=1).stdout


def test_an_export_joins_an_earlier_one_but_never_one_of_another_customer(tmp_path: Path) -> None:
    file = tmp_path / "file"
    offline("export", file, *FROM_STORE, "--tenant", "team-a")
    before = file.read_text()

    refusal = offline("export", file, *FROM_STORE, "--tenant", "team-b", status=2).stderr
    assert "may be someone else's" in refusal
    assert file.read_text() == before

    result = offline("export", file, "--no-cluster", "--archive", SEGMENTS[1], "-ojson").stdout
    assert (json.loads(result)["receipts"], json.loads(result)["kept"]) == (2, 1)
    assert len(uids(lines_of(file.read_text()))) == 3
    assert list(tmp_path.iterdir()) == [file]
    assert (
        "no receipt matches" in offline("export", "-", *FROM_STORE, "--tenant=x", status=1).stderr
    )


def test_sealed_leaves_out_what_a_customer_could_not_check() -> None:
    bare = '{"kind": "StartReceipt", "metadata": {"uid": "a"}}'
    command = ("export", "-", *FROM_STORE, "--archive", "-")
    mixed = offline(*command, stdin=bare).stdout
    assert "has no seal" in offline(*VERIFY, "-", stdin=mixed, status=1).stdout
    assert "1 receipt with no seal" in offline(*VERIFY, "-", "--allow-unsealed", stdin=mixed).stdout
    offline(*VERIFY, "-", stdin=offline(*command, "--sealed", stdin=bare).stdout)


def test_keygen_makes_a_pair_that_openssl_reads_and_overwrites_nothing(tmp_path: Path) -> None:
    private, public = tmp_path / "a.key", tmp_path / "a.pub"
    offline("keygen", tmp_path / "a")
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    derived = subprocess.check_output(["openssl", "pkey", "-pubout", "-in", private], text=True)
    assert derived == public.read_text()
    output = offline("verify-receipts", "--public-key", public, STORE, status=1).stdout
    assert output.count("which was not given") == 2

    private.unlink()
    assert "exists already" in offline("keygen", tmp_path / "a", status=2).stderr
    assert list(tmp_path.iterdir()) == [public]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["export"], "give one FILE"),
        (["export", "-", "--no-cluster"], "give --archive"),
        (["export", "-", *FROM_STORE, "--tenant="], "--tenant needs a value"),
        (["export", "-", *FROM_STORE, "-ojson"], "is for the summary"),
        (["verify-receipts", STORE], "give --public-key"),
        ([*VERIFY, FIXTURE], "holds no segments"),
        ([*VERIFY, FIXTURE / "absent"], "No such file"),
        ([*VERIFY, STORE, "-n", "a"], "is checked whole"),
        ([*VERIFY, STORE, "--first-segment=-1"], "is no segment's number"),
        ([*VERIFY, STORE, "--expect-segment=4"], "is no segment's name"),
        (["keygen"], "give one PATH"),
    ],
)
def test_misuse_exits_2_and_says_why(arguments: list[str | Path], message: str) -> None:
    assert message in offline(*arguments, status=2).stderr
