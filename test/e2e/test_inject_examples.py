"""`kubectl reclaim inject` on the example files in the Go modules that the lab was built from."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from injection import IMAGE, pod_specs

FOLDERS = [
    "github.com/ray-project/kuberay/ray-operator@*/config/samples",
    "github.com/kubeflow/trainer/v2@*/manifests/base/runtimes",
    "github.com/kubeflow/trainer/v2@*/examples",
    "sigs.k8s.io/lws@*/config/samples",
]

# What a user must decide, whatever the kind.
REFUSALS = ("--container", "a cluster that runs already", "--runtime")


def examples() -> list[Path]:
    if not shutil.which("go"):
        return []
    cache = Path(subprocess.check_output(["go", "env", "GOMODCACHE"], text=True).strip())
    return sorted(path for folder in FOLDERS for path in cache.glob(f"{folder}/**/*.yaml"))


@pytest.mark.long
def test_each_pod_template_gets_the_agent_or_is_named() -> None:
    paths = examples()
    if not paths:
        pytest.skip("the Go modules are not on this machine")
    injected, faults = 0, []
    for path in paths:
        if not pod_specs(list(yaml.safe_load_all(path.read_text()))):
            continue
        done = subprocess.run(
            ["kubectl-reclaim", "inject", "--sidecar", "-f", path],
            env={"PATH": os.environ["PATH"], "RECLAIM_IMAGE": IMAGE},
            capture_output=True,
            text=True,
            check=False,
        )
        specs = pod_specs(list(yaml.safe_load_all(done.stdout)))
        without = sum("reclaim-agent" not in str(spec) for spec in specs)
        injected += len(specs) - without
        if done.returncode:
            if not any(words in done.stderr for words in REFUSALS):
                faults.append(f"{path}: {done.stderr}")
        elif without > done.stderr.count("skipped: "):
            faults.append(f"{path}: a template was left out in silence")
    assert not faults, "\n".join(faults)
    assert injected >= len(paths) / 2
