"""The archive in S3, and as the chart runs it."""

from pathlib import Path

import pytest
import yaml
from archive_chart import check_chart, secret
from archive_rig import (
    MARKED,
    PRUNE,
    SEGMENT,
    SEGMENTS,
    STORE,
    VERIFY,
    Archiver,
    Handler,
    archiver_in,
    offline,
    serving,
    uids,
)
from chart import helm_template

from lab import Cohort, Lab, Object, manifest
from lab.s3 import BUCKET, KEY_ID, SECRET, s3_server

CREDENTIALS = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}


def test_the_chart_archives_to_a_volume(lab: Lab, cohort: Cohort, tmp_path: Path) -> None:
    archiver = Archiver(lab.api, lab.kubeconfig, cohort.tenant("team", 1).namespace, tmp_path)
    archiver.location = str(lab.run.claim(archiver.namespace, "checkpoints"))
    check_chart(lab, cohort, archiver, {"claimName": "checkpoints"})


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        ({}, "exactly one of"),
        ({"claimName": "a", "discard": True}, "exactly one of"),
        ({"s3": {"url": "s3://a"}}, "exactly one of archive.s3.credentialsSecret"),
        ({"s3": {"url": "s3://a", "credentialsSecret": "a", "podIdentity": True}}, "exactly one"),
        ({"s3": {"url": "s3://a", "roleArn": "archive"}}, "roleArn"),
        ({"discard": True, "keep": "forever"}, "would do nothing"),
        ({"discard": True, "keep": "30"}, "keep"),
    ],
)
def test_the_chart_refuses_an_archiver_that_could_not_work(archive: Object, message: str) -> None:
    result = helm_template({"archive": {"enabled": True, **archive}})
    assert result.returncode != 0
    assert message in result.stderr


def test_the_charts_archiver_is_off_and_has_no_right_that_it_would_not_use() -> None:
    def granted(archive: Object) -> dict[str, list[str]]:
        objects = yaml.safe_load_all(helm_template({"archive": archive}).stdout)
        return {
            resource: rule["verbs"]
            for each in objects
            if each and each["metadata"]["name"].startswith("reclaimd-archive")
            for rule in each.get("rules", [])
            for resource in rule["resources"]
        }

    def receipts(*verbs: str) -> dict[str, list[str]]:
        return {"startreceipts": list(verbs), "reclaimreceipts": list(verbs)}

    quota = {"clusterqueues": ["list"], "cohorts": ["list"], "configmaps": ["list"]}
    assert granted({}) == {}
    assert granted({"enabled": True, "discard": True}) == receipts("list", "patch", "delete")
    assert granted({"enabled": True, "claimName": "a", "keep": "forever"}) == quota | receipts(
        "list", "patch"
    )


def test_a_real_s3_server(lab: Lab, cohort: Cohort, tmp_path: Path) -> None:
    """One test, since the server takes seconds to start."""
    with s3_server(tmp_path / "s3") as s3, archiver_in(lab, tmp_path) as archiver:
        archiver.location = f"s3://{BUCKET}/gpu/fleet?endpoint={s3.endpoint}&region=eu-west-1"
        made = [archiver.add("a")]
        archiver.env = CREDENTIALS | {"AWS_SECRET_ACCESS_KEY": "wrong"}
        assert "403 SignatureDoesNotMatch" in archiver.once(*PRUNE, status=1)
        assert archiver.in_cluster() == made

        archiver.env = CREDENTIALS
        archiver.once()
        segment = archiver.in_cluster()[0]["metadata"]["annotations"][SEGMENT]
        made += [archiver.add(name, status={"message": "x" * 700_000}) for name in "bc"]
        archiver.once()
        assert uids(archiver.exported()) == uids(made)
        assert archiver.verify()["segments"] == 4
        assert archiver.verify("--first-segment", "3")["segments"] == 2

        s3.behind_its_back("DELETE", f"gpu/fleet/{segment}")
        assert f"{segment}: this segment is missing" in archiver.verify(status=1)["problems"][0]
        assert "will be archived again" in archiver.once()
        archiver.once(*PRUNE)
        assert archiver.in_cluster() == []
        assert archiver.verify(status=1)["receipts"] == 3

        (tmp_path / "chart").mkdir()
        namespace = cohort.tenant("team", 1).namespace
        chart = Archiver(lab.api, lab.kubeconfig, namespace, tmp_path / "chart")
        chart.location = f"s3://{BUCKET}?endpoint={s3.secure_endpoint}"
        chart.env = CREDENTIALS
        assert "certificate" in chart.once(status=1)
        chart.env = CREDENTIALS | {"AWS_CA_BUNDLE": str(s3.certificate)}
        file = f"[default]\naws_access_key_id={KEY_ID}\naws_secret_access_key={SECRET}\n"
        lab.api.create(secret("aws", namespace, {"credentials": file}))
        lab.api.create(
            manifest(
                "v1", "ConfigMap", "ca", namespace, data={"ca.crt": s3.certificate.read_text()}
            )
        )
        bucket = {"url": f"s3://{BUCKET}", "endpoint": s3.secure_endpoint, "addressing": "virtual"}
        check_chart(
            lab, cohort, chart, {"s3": bucket | {"credentialsSecret": "aws", "caConfigMap": "ca"}}
        )


@pytest.mark.long
def test_a_real_s3_server_lists_in_pages(tmp_path: Path) -> None:
    with s3_server(tmp_path / "s3") as s3:
        for path in SEGMENTS:
            s3.behind_its_back("PUT", f"gpu/{path.name}", path.read_bytes())
        for number in range(1001):  # these sort between the segments
            s3.behind_its_back("PUT", f"gpu/0000000002-x%26{number}", b"")
        result = offline(*VERIFY, f"s3://{BUCKET}/gpu?endpoint={s3.endpoint}", env=CREDENTIALS)
    assert result.stdout == offline(*VERIFY, STORE).stdout


def test_a_lost_answer_or_a_store_that_is_down_loses_nothing(lab: Lab, tmp_path: Path) -> None:
    objects: dict[str, str] = {}
    signatures: list[str] = []
    state = "stores, and then fails"

    class Flaky(Handler):
        def do_PUT(self) -> None:
            signatures.append(self.headers["Authorization"])
            objects[self.path.removeprefix("/b/")] = self.body().decode()
            self.reply(200 if state == "up" else 504, "")

        def do_GET(self) -> None:
            keys = "".join(f"<Contents><Key>{key}</Key></Contents>" for key in objects)
            if state == "down":
                self.reply(404, "<Error><Code>NoSuchBucket</Code></Error>")
            elif "?" in self.path:
                self.reply(200, f"<ListBucketResult>{keys}</ListBucketResult>")
            else:
                self.reply(200, objects[self.path.removeprefix("/b/")])

    with serving(Flaky) as endpoint, archiver_in(lab, tmp_path) as archiver:
        archiver.location = "s3://b"
        archiver.env = CREDENTIALS | {"AWS_ENDPOINT_URL": endpoint, "AWS_SESSION_TOKEN": "token"}
        receipt = archiver.add("a")
        assert "answered 504" in archiver.once(*PRUNE, status=1)
        assert archiver.in_cluster() == [receipt]
        assert len(signatures) == 3 * len(objects)
        assert "x-amz-security-token" in signatures[0]

        state = "up"
        archiver.once()
        marked = archiver.in_cluster(MARKED)
        state = "down"
        assert "NoSuchBucket" in archiver.once(*PRUNE, status=1)
        assert archiver.in_cluster() == marked != []

        state = "up"
        assert uids(archiver.exported()) == uids([receipt])
        assert archiver.verify()["verified"]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<html>Welcome</html>", "no whole listing"),
        ("<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>", "no way on"),
    ],
)
def test_what_is_no_whole_listing_is_an_error(body: str, message: str) -> None:
    class Odd(Handler):
        def do_GET(self) -> None:
            self.reply(200, body)

    with serving(Odd) as endpoint:
        command = ("export", "-", "--no-cluster", "--archive", f"s3://b?endpoint={endpoint}")
        assert message in offline(*command, status=2, env=CREDENTIALS).stderr
        assert "there are no credentials" in offline(*command, status=2).stderr
