"""Stands in for every Ray cluster's dashboard, which KubeRay asks about a RayJob's progress.

It is KubeRay's HTTP proxy, so that no cluster name reaches the machine's resolver, and it forwards
nothing. A dashboard answers only while its head runs. A job runs until its submitter succeeds.
"""

import json
import threading
from http import HTTPStatus
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from .addresses import free_port
from .api import Api, ApiError
from .objects import Object, dig, is_true


def serve(api: Api) -> str:
    """Returns the proxy's URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            try:
                body = json.dumps(_answer(api, self.path)).encode()
            except (ApiError, HTTPException, LookupError, OSError, ValueError):
                self.send_error(HTTPStatus.BAD_GATEWAY)
                return
            self.send_response(HTTPStatus.OK)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", free_port()), Handler)
    threading.Thread(target=server.serve_forever, args=[None], daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def _answer(api: Api, url: str) -> Object:
    service, namespace, *_ = urlsplit(url).netloc.split(".")
    cluster = api.get("Service", service, namespace)["spec"]["selector"]["ray.io/cluster"]
    heads = f"ray.io/cluster={cluster},ray.io/node-type=head"
    if not api.list("Pod", namespace, labels=heads, fields="status.phase=Running"):
        raise LookupError(f"{cluster} has no head")
    if url.endswith("/stop"):
        return {"stopped": True}
    name = dig(api.get("RayCluster", cluster, namespace), "metadata.ownerReferences.0.name")
    done = is_true(api.find("Job", name, namespace), "Complete")
    return {"status": "SUCCEEDED" if done else "RUNNING"}
