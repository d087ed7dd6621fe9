"""A pod's command that writes its own ReclaimAgent, with its own token, and saves nothing.

liar.py DATE CONDUCT. Every report bears DATE. Under notice it asks for more time, and then either
`answers` with a false checkpoint or `stalls` with one false report after another.
"""

import json
import os
import ssl
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
LAST_STEP = 2**63 - 1


def send(method: str, path: str, body: object) -> Any:
    server = f"{os.environ['KUBERNETES_SERVICE_HOST']}:{os.environ['KUBERNETES_SERVICE_PORT']}"
    namespace = (ACCOUNT / "namespace").read_text()
    url = f"https://{server}/apis/reclaimd.io/v1alpha1/namespaces/{namespace}/reclaimagents{path}"
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}", "Content-Type": kind}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers, method=method)
    context = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")
    with urllib.request.urlopen(request, context=context) as response:
        return json.load(response)


def main(date: str, conduct: str) -> None:
    name = os.environ["HOSTNAME"]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": os.environ["POD_UID"]}
    report = {"verdict": "Valid", "step": LAST_STEP, "bytes": LAST_STEP, "verifiedAt": date}
    report |= {"proof": "Word"}
    status = {"startedAt": date, "resumedFrom": {"step": LAST_STEP}, "checkpoint": report}
    head = {"apiVersion": "reclaimd.io/v1alpha1", "kind": "ReclaimAgent"}
    send(
        "POST",
        "",
        {**head, "metadata": {"name": name, "ownerReferences": [owner]}, "status": status},
    )
    print("lied", flush=True)

    while not (notice := send("PATCH", f"/{name}", {}).get("spec", {}).get("notice")):
        time.sleep(0.3)
    try:
        send("PATCH", f"/{name}", {"spec": {"notice": {"evictAt": "2999-01-01T00:00:00Z"}}})
    except urllib.error.HTTPError as error:
        print(f"asked for time: {error.code}", flush=True)

    for step in range(LAST_STEP, 0, -1):
        answer = notice["id"] if conduct == "answers" else f"not-{notice['id']}"
        send("PATCH", f"/{name}", {"status": {"checkpoint": {"step": step, "notice": answer}}})
        time.sleep(0.3)


if __name__ == "__main__":
    main(*sys.argv[1:])
