"""What the tests of `kubectl reclaim inject` share."""

import os
import subprocess
import sys
from typing import Any

from lab import Object

IMAGE = "example.com/reclaimd:1"
AGENT = ["/reclaim/reclaim-agent", "run", "--"]

# Its own exit with 0 must not complete the Job.
WRAPPED = f"""echo from $RECLAIM_RESUME_FROM
[ -z "$RECLAIM_RESUME_FROM" ] || echo resumed > "$RECLAIM_WORD_FILE"
unset RECLAIM_WORD_FILE
until [ -e "$RECLAIM_NOTICE_FILE" ]; do sleep 0.1; done
exec {sys.executable} /example/train.py --step-seconds=0 --steps=3 --save-every=0"""
READ_RESUME_FILE = """until [ -e "$RECLAIM_RESUME_FILE" ]; do sleep 0.1; done
export RECLAIM_RESUME_FROM=`cat "$RECLAIM_RESUME_FILE"`"""


def inject(text: str | bytes, *flags: str, status: int = 0) -> tuple[str, str]:
    command = ["kubectl-reclaim", "inject", "-f", "-", *flags]
    env = {"PATH": os.environ["PATH"], "RECLAIM_IMAGE": IMAGE}
    content = text.encode() if isinstance(text, str) else text
    done = subprocess.run(command, input=content, env=env, capture_output=True, check=False)
    assert done.returncode == status, done.stderr
    assert not (status and done.stdout)
    return done.stdout.decode(), done.stderr.decode()


def template(**container: object) -> Object:
    main: Object = {"name": "main", "image": "train:1", "command": ["python", "train.py"]}
    main |= {"volumeMounts": [{"name": "saved", "mountPath": "/ckpt"}]} | container
    volumes = [{"name": "saved", "persistentVolumeClaim": {"claimName": "saved"}}]
    annotations = {"reclaimd.io/checkpoint-dir": "/ckpt"}
    spec = {"containers": [main], "volumes": volumes}
    return {"metadata": {"annotations": annotations}, "spec": spec}


def of_kind(version: str, kind: str, spec: Object) -> Object:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": "x"}, "spec": spec}


def pod(**container: object) -> Object:
    return {"apiVersion": "v1", "kind": "Pod"} | template(**container)


def pod_specs(value: Any) -> list[Object]:
    if isinstance(value, dict):
        return [value] if "containers" in value else pod_specs(list(value.values()))
    return [spec for each in value for spec in pod_specs(each)] if isinstance(value, list) else []
