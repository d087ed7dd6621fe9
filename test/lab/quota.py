"""What a ClusterQueue or a Kueue Cohort has of each flavor."""

from collections.abc import Sequence
from dataclasses import dataclass

from .objects import GPU, Object, merged


@dataclass(frozen=True)
class Quota:
    """The limits are on GPUs. CPU is covered only if `cpus` is given, for every flavor."""

    flavor: str
    gpus: int = 0
    cpus: int | None = None
    lending_limit: int | None = None
    borrowing_limit: int | None = None
    resource: str = GPU

    def resources(self) -> list[Object]:
        limits = {"lendingLimit": self.lending_limit, "borrowingLimit": self.borrowing_limit}
        cpus = [] if self.cpus is None else [{"name": "cpu", "nominalQuota": self.cpus}]
        return [merged({"name": self.resource, "nominalQuota": self.gpus}, limits), *cpus]


def resource_groups(quotas: Sequence[Quota]) -> list[Object]:
    """One group, in which Kueue tries the flavors in this order."""
    if not quotas:
        return []
    flavors = [{"name": quota.flavor, "resources": quota.resources()} for quota in quotas]
    covered = [resource["name"] for resource in quotas[0].resources()]
    return [{"coveredResources": covered, "flavors": flavors}]
