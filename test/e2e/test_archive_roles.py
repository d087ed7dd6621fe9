"""The archive with the keys of an IAM role. Every endpoint is the stand-in's."""

import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from archive_chart import check_chart
from archive_rig import SEGMENTS, STORE, VERIFY, Archiver, Result, offline
from aws_rig import BUCKET, REGION, ROLE, STS_AUDIENCE, Aws, Refusal, aws_stand_in
from chart import render

from lab import Cohort, Lab, dig, manifest, wait_for

LOCATION = f"s3://{BUCKET}"

either_source = pytest.mark.parametrize("source", ["web identity", "Pod Identity"])


@pytest.fixture
def aws(tmp_path: Path) -> Iterator[Aws]:
    with aws_stand_in(tmp_path / "aws") as stand_in:
        stand_in.objects = {path.name: path.read_bytes() for path in SEGMENTS}
        yield stand_in


def verify(aws: Aws, source: str, status: int = 0, **variables: str) -> Result:
    """Reads the whole bucket, in several requests. No secret may be shown."""
    result = offline(*VERIFY, LOCATION, status=status, env=aws.environment(source) | variables)
    secrets = [word for each in aws.sessions for word in (each.secret, each.token[:40])]
    for secret in (*secrets, aws.token_file.read_text()[:40]):
        assert secret not in result.stdout + result.stderr
    assert status or result.stdout == offline(*VERIFY, STORE).stdout
    return result


def outlive_half_of_the_first_session(aws: Aws, *troubles: Refusal) -> None:
    """Only that one is short, and by the stand-in's clock it never ends."""
    aws.life = 1

    def linger() -> None:
        if len(aws.signers) == 1:
            aws.life, due = 3600, time.monotonic() + 0.6
            aws.troubles = list(troubles)
            aws.rotate_token()
            wait_for("half its life to pass", lambda: time.monotonic() > due)

    aws.after_s3 = linger


@either_source
@pytest.mark.parametrize("skew", [0, -600])
def test_one_session_serves_every_request_whatever_the_clocks_say(
    aws: Aws, source: str, skew: int
) -> None:
    aws.now, aws.life = aws.now + skew, 590
    verify(aws, source)
    assert (len(aws.sessions), aws.refused) == (1, [])
    assert len(aws.signers) > len(SEGMENTS)


@either_source
def test_keys_are_renewed_before_they_expire_with_the_token_of_the_moment(
    aws: Aws, source: str
) -> None:
    outlive_half_of_the_first_session(aws)
    verify(aws, source)
    assert (aws.signers[0], set(aws.signers[1:]), aws.refused) == (0, {1}, [])


@either_source
def test_an_outage_at_renewal_costs_nothing_while_the_old_keys_work(aws: Aws, source: str) -> None:
    outlive_half_of_the_first_session(aws, *[Refusal(503, "Unavailable")] * 3)
    assert "cannot renew the AWS credentials" in verify(aws, source).stderr
    assert (set(aws.signers), aws.refused) == ({0}, [])


@either_source
@pytest.mark.parametrize("code", ["ExpiredToken", "AccessDenied"])
def test_keys_that_expire_early_or_are_revoked_are_replaced(
    aws: Aws, source: str, code: str
) -> None:
    def end_the_first() -> None:
        if code == "ExpiredToken":
            aws.sessions[0].expires_at = aws.now
        else:
            aws.sessions[0].revoked = True

    aws.after_s3 = end_the_first
    verify(aws, source)
    assert (len(aws.sessions), aws.refused) == (2, [code])


def test_a_busy_sts_is_asked_again(aws: Aws) -> None:
    aws.troubles = [Refusal(400, "Throttling"), Refusal(400, "IDPCommunicationError")]
    verify(aws, "web identity")


@either_source
def test_a_refused_token_is_reported_in_the_services_words(aws: Aws, source: str) -> None:
    aws.token_file.write_text("a token of yesterday")
    said = verify(aws, source, status=2).stderr
    assert f"cannot get credentials by {source}" in said
    assert "Token expired" in said


def test_a_role_that_may_not_be_taken_or_may_not_read_says_which(aws: Aws) -> None:
    said = verify(aws, "web identity", status=2, AWS_ROLE_ARN=f"{ROLE}-other").stderr
    assert f"{aws.sts}/ answered 403 AccessDenied: Not authorized" in said
    said = verify(aws, "web identity", status=2, AWS_REGION="us-east-2").stderr
    assert f"{aws.s3}/{BUCKET}/ answered 403 SignatureDoesNotMatch" in said
    assert len(aws.sessions) == 2


@either_source
def test_keys_that_are_stated_come_before_a_role(aws: Aws, source: str) -> None:
    own = aws.issue(aws.token_file.read_text(), "")
    keys = {"AWS_ACCESS_KEY_ID": own.key_id, "AWS_SECRET_ACCESS_KEY": own.secret}
    verify(aws, source, 0, **keys, AWS_SESSION_TOKEN=own.token)
    assert aws.sessions == [own]


def test_with_pod_identity_the_chart_sets_nothing_that_would_hide_what_eks_adds() -> None:
    archive = {"enabled": True, "s3": {"url": LOCATION, "podIdentity": True}}
    pods = [dig(each, "spec.template.spec") for each in render({"archive": archive}, "Deployment")]
    (pod,) = (each for each in pods if each["serviceAccountName"] == "reclaimd-archive")
    assert [each["name"] for each in pod["containers"][0]["env"]] == ["POD_NAMESPACE", "POD_IP"]
    assert [each["name"] for each in pod["volumes"]] == ["key"]


def test_the_charts_archiver_trades_its_own_token_for_the_role(
    lab: Lab, cohort: Cohort, aws: Aws, tmp_path: Path
) -> None:
    namespace = cohort.tenant("team", 1).namespace
    archiver = Archiver(lab.api, lab.kubeconfig, namespace, tmp_path)
    archiver.location, archiver.env = LOCATION, aws.environment("web identity")
    is_the_readers = aws.accepts

    def accepts(token: str, audience: str) -> bool:
        spec = {"token": token, "audiences": [audience]}
        review = manifest("authentication.k8s.io/v1", "TokenReview", "", spec=spec)
        status = lab.api.create(review)["status"]
        return is_the_readers(token, audience) or (
            status.get("audiences") == [STS_AUDIENCE]
            and dig(status, "user.username") == f"system:serviceaccount:{namespace}:{namespace}"
        )

    aws.accepts, aws.objects = accepts, {}
    lab.api.create(
        manifest("v1", "ConfigMap", "ca", namespace, data={"ca.crt": aws.ca.read_text()})
    )
    bucket = {"url": LOCATION, "endpoint": aws.s3, "region": REGION, "caConfigMap": "ca"}
    store = {"s3": bucket | {"roleArn": ROLE}, "env": {"AWS_ENDPOINT_URL_STS": aws.sts}}
    check_chart(lab, cohort, archiver, store)
