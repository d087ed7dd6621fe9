"""The taints that reclaimd steers pods by, and where its answers send them."""

from .cohort import Cohort
from .job import Job
from .objects import dig
from .wait import wait_for

MARK = "reclaimd.io/place"


def marks_of(cohort: Cohort, node: str) -> list[str]:
    taints = dig(cohort.api.get("Node", node), "spec.taints", [])
    return [taint["value"] for taint in taints if taint["key"] == MARK]


def wait_for_marks(cohort: Cohort, nodes: list[str] | None = None, *, marked: bool = True) -> None:
    for node in cohort.nodes if nodes is None else nodes:
        wanted = [node] * marked
        wait_for(f"the marks {wanted} on {node}", lambda: marks_of(cohort, node) == wanted)  # noqa: B023


def planned_nodes(job: Job) -> set[str]:
    """Those whose marks its present pods tolerate."""
    tolerations = (each for pod in job.pods() for each in dig(pod, "spec.tolerations", []))
    return {each["value"] for each in tolerations if each.get("key") == MARK}
