"""What a tenant can do with edit rights gains it nothing.

test_notice.py has a resized or orphaned Job and a deleted pod; test_chart.py has what is refused.
"""

import pytest
from guarantees import BRIEF, CLASSES, ENDLESS, EVICT_AT, LENGTHY, Recall, Stage, Stages

from lab import Cohort, Object, dig, is_true, manifest, wait_for
from lab.faults import FaultLab
from lab.objects import KUEUE, QUEUE_LABEL
from lab.proxy import Request
from lab.scene import in_class

pytestmark = pytest.mark.long


@pytest.mark.parametrize("warned", [False, True], ids=["before_notice", "under_notice"])
def test_it_strips_its_pod_of_all_labels_and_annotations(stage: Stage, warned: bool) -> None:
    recall = Recall(stage, LENGTHY).lend()
    if warned:
        recall.demand().wait_warned()
    recall.strip(annotations=True)
    if not warned:
        recall.demand()
    recall.finish()


def test_it_moves_its_evicted_job_to_a_cohort_with_no_policy(stage: Stage, cohort: Cohort) -> None:
    elsewhere, namespace = cohort.tenant("elsewhere"), stage.borrower.namespace
    spec = {"clusterQueue": elsewhere.name}
    stage.lab.api.create(manifest(KUEUE, "LocalQueue", "elsewhere", namespace, spec=spec))
    recall = Recall(stage, LENGTHY).lend_to_a_lingerer().demand()
    recall.wait_warned()
    recall.strip()
    wait_for("its Job to be suspended", lambda: recall.loan.get()["spec"]["suspend"])

    move = {"metadata": {"labels": {QUEUE_LABEL: "elsewhere"}}}
    stage.borrower.user().patch("Job", recall.loan.name, namespace, move)
    recall.loan_returns = False
    recall.finish()


@pytest.mark.xdist_group("fault_lab")
def test_it_edits_its_pod_template_at_the_gate(fault_lab: FaultLab, stages: Stages) -> None:
    (stage,) = stages(1)
    recall = Recall(stage, BRIEF)
    wishes = {**in_class(CLASSES[ENDLESS]), EVICT_AT: "2999-01-01T00:00:00Z"}
    edited: list[Object] = []

    def edit_first(request: Request) -> bool:
        if request.is_write and request.resource == "workloads" and not edited:
            assert request.name
            edited.append(stage.lab.api.get("Workload", request.name, request.namespace))
            patch = {"spec": {"template": {"metadata": {"annotations": wishes}}}}
            stage.borrower.user().patch("Job", f"loan-{recall.tag}", request.namespace, patch)
        return False

    with fault_lab.proxy.ruled_by(edit_first):
        recall.lend()
    assert is_true(edited[0], "QuotaReserved")
    assert (
        in_class(CLASSES[ENDLESS]).items()
        <= dig(recall.loan.pods(), "0.metadata.annotations").items()
    )
    recall.demand().finish()
