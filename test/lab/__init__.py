"""A real control plane and Kueue on loopback, with simulated nodes: docs/reference/lab.md.

Rules for a test:

- Check times and absences against the two records that owe nothing to the receipts. A job's
  `history` is what the nodes did, and `lab.reclaimd.writes` is what the API server received.
- Never race a notice: e2e/contract.py has a borrower that saves when it is told to.
- A test that is not marked `exclusive` fails if reclaimd exits.
- `reclaimd archive` needs `--only-namespaces`, since other tests' receipts are there too.
- A `long` test runs in `make e2e-long`, or in `make faults` if it is in test_faults_*.py.

Several labs can run at once. Each leaves a reclaimd-lab-* in the temporary folder:

    admin.kubeconfig
    logs/                  lab.log says why a lab stopped; audit.log has reclaimd's writes
    pods/NAMESPACE/        POD_UID/CONTAINER.log, and history.jsonl with each start, signal and exit
    volumes/NAMESPACE/     PersistentVolumeClaims
    hosts/NODE/            hostPath volumes
    dumps/COHORT.yaml      a failed test's objects
"""

from .api import Api, ApiError, NotFound
from .cluster import Lab, LabError
from .cohort import Cohort
from .commands import CommandError
from .foreground import up
from .history import Event
from .job import CHECKPOINT_DIR, IDLE, STUBBORN, Job, training
from .layout import CHART, NAMESPACE, PROJECT
from .objects import GPU, Object, condition, dig, is_true, manifest, merged, seconds
from .tenant import Tenant
from .terms import policy_of, promising, yielding
from .wait import WaitTimeout, wait_for

__all__ = [
    "CHART",
    "CHECKPOINT_DIR",
    "GPU",
    "IDLE",
    "NAMESPACE",
    "PROJECT",
    "STUBBORN",
    "Api",
    "ApiError",
    "Cohort",
    "CommandError",
    "Event",
    "Job",
    "Lab",
    "LabError",
    "NotFound",
    "Object",
    "Tenant",
    "WaitTimeout",
    "condition",
    "dig",
    "is_true",
    "manifest",
    "merged",
    "policy_of",
    "promising",
    "seconds",
    "training",
    "up",
    "wait_for",
    "yielding",
]
