"""Starts etcd and the Kubernetes components on loopback."""

import json
import secrets
from collections.abc import Callable, Mapping, Sequence

from . import audit, pki
from .addresses import free_port
from .api import Api, ApiError
from .layout import RunFolder, is_thrifty, overrides, tail, tool, with_parent
from .process import Mount, Process
from .wait import wait_for

# Not the node lifecycle controller, which would evict from nodes that send no heartbeat, nor those
# for volumes and endpoints, which have nothing to act on here.
CONTROLLERS = [
    "resourceclaim-controller",
    "clusterrole-aggregation-controller",
    "deployment-controller",
    "disruption-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "pod-garbage-collector-controller",
    "replicaset-controller",
    "root-ca-certificate-publisher-controller",
    "serviceaccount-controller",
    "statefulset-controller",
    "ttl-after-finished-controller",
    "validatingadmissionpolicy-status-controller",
]
CLIENT_QPS = 1000


class ControlPlane:
    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.pki = run.ca.parent
        self.port = free_port()
        self._components: dict[str, Process] = {}
        self._restarts: dict[str, Callable[[], None]] = {}

    def start_api(self) -> Api:
        """Returns the administrator's client, once the API server is ready."""
        pki.generate(self.pki)
        self._write_users()
        self._start_apiserver(self._start_etcd())
        api = Api.from_kubeconfig(self.run.kubeconfig())
        self.wait_for("the API server", lambda: api.request("GET", "/readyz"))
        return api

    def start_controllers(self) -> None:
        """Call once all CRDs exist: the garbage collector looks for new kinds only every 30 s."""
        common = {
            "leader-elect": "false",
            "secure-port": 0,
            "kube-api-qps": CLIENT_QPS,
            "kube-api-burst": CLIENT_QPS,
        }
        self.start(
            "kube-controller-manager",
            {
                **common,
                "kubeconfig": self.run.kubeconfig("kube-controller-manager"),
                "controllers": ",".join(CONTROLLERS),
                "use-service-account-credentials": "true",
                "root-ca-file": self.run.ca,
                "concurrent-namespace-syncs": 2,
            },
        )
        self.start(
            "kube-scheduler", {**common, "kubeconfig": self.run.kubeconfig("kube-scheduler")}
        )

    def start(
        self,
        name: str,
        flags: dict[str, object],
        mounts: Sequence[Mount] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        flags = flags | overrides(name)
        command = [tool(name), *(f"--{flag}={value}" for flag, value in flags.items())]
        folder = Mount(str(self.run.path), str(self.run.path))
        env = dict(env or {})
        if is_thrifty() and name in ("etcd", "kube-apiserver"):
            env["GOGC"] = "300"
        process = Process(self.run, command, self.run.log(name), env=env, mounts=[folder, *mounts])
        self._components[name] = process
        self._restarts[name] = lambda: self.start(name, flags, mounts, env)
        with_parent(self.run.pid(name)).write_text(str(process.pid))

    def check(self) -> None:
        """Raises if a component has exited, unless a test has asked for its restart."""
        for name, process in list(self._components.items()):
            if (code := process.poll()) is None:
                continue
            if not (self.run.restarts / name).exists():
                raise RuntimeError(f"{name} exited with {code}; {tail(self.run.log(name))}")
            if not self.run.keep_down(name).exists():
                self._restarts[name]()
                (self.run.restarts / name).unlink()

    def wait_for(self, description: str, attempt: Callable[[], object]) -> None:
        """Waits for something that fails until a component is up, but not for a dead component."""

        def succeeded() -> object:
            self.check()
            try:
                return attempt()
            except (ApiError, OSError) as error:
                raise AssertionError(error) from error

        wait_for(description, succeeded, timeout=180)

    def write_kubeconfig(self, user: str, token: str) -> None:
        server = f"https://127.0.0.1:{self.port}"
        cluster = {"server": server, "certificate-authority": str(self.run.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
            "current-context": "lab",
        }
        self.run.kubeconfig(user).touch(mode=0o600)
        self.run.kubeconfig(user).write_text(json.dumps(config, indent=2))

    def _write_users(self) -> None:
        identities = {
            "admin": "admin,admin,system:masters",
            "kube-controller-manager": "system:kube-controller-manager,controller-manager",
            "kube-scheduler": "system:kube-scheduler,scheduler",
        }
        with (self.pki / "users.csv").open("w") as users:
            for user, identity in identities.items():
                token = secrets.token_hex()
                print(f"{token},{identity}", file=users)
                self.write_kubeconfig(user, token)

    def _start_etcd(self) -> str:
        clients, peers = (f"https://127.0.0.1:{free_port()}" for _ in range(2))
        tls = {
            "cert-file": self.pki / "tls.crt",
            "key-file": self.pki / "tls.key",
            "trusted-ca-file": self.run.ca,
            "client-cert-auth": "true",
        }
        flags = {
            "data-dir": self.run.path / "etcd",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers,
            "initial-advertise-peer-urls": peers,
            "initial-cluster": f"default={peers}",
            "unsafe-no-fsync": "true",
            "log-level": "warn",
            **tls,
            **{f"peer-{flag}": value for flag, value in tls.items()},
        }
        self.start("etcd", flags)
        return clients

    def _start_apiserver(self, etcd: str) -> None:
        flags = {
            "etcd-servers": etcd,
            "etcd-cafile": self.run.ca,
            "etcd-certfile": self.pki / "tls.crt",
            "etcd-keyfile": self.pki / "tls.key",
            "bind-address": "127.0.0.1",
            "advertise-address": "127.0.0.1",
            "endpoint-reconciler-type": "none",
            "secure-port": self.port,
            "tls-cert-file": self.pki / "tls.crt",
            "tls-private-key-file": self.pki / "tls.key",
            "client-ca-file": self.run.ca,
            "token-auth-file": self.pki / "users.csv",
            "authorization-mode": "RBAC",
            "service-account-issuer": "https://kubernetes.default.svc",
            "service-account-key-file": self.pki / "tokens.key",
            "service-account-signing-key-file": self.pki / "tokens.key",
            "service-cluster-ip-range": "10.96.0.0/16",
            # Each relies on a controller that is left out.
            "disable-admission-plugins": "TaintNodesByCondition,StorageObjectInUseProtection",
        }
        self.start("kube-apiserver", flags | audit.flags(self.run))
