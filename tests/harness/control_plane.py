"""A real etcd, kube-apiserver and kube-controller-manager on loopback."""

import copy
import json
import os
import secrets
import shutil
import sys
import tempfile
from pathlib import Path

import urllib3

from harness import pki, programs
from harness.api import Api
from harness.process import Process, free_port, run

GUARD_USER = "system:serviceaccount:upsert-guard:upsert-guard"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "namespaces": ["audited"]}, {"level": "Metadata", "users": [GUARD_USER]}],
}


class ControlPlane:
    def __init__(
        self,
        version=programs.K8S,
        controllers=True,
        durable=False,
        address=None,
        by_endpoints=True,
        cached=True,
        flags=(),
    ):
        """An `address` is a host and port in a network namespace of the tests' own.

        `by_endpoints` keeps the API server from calling a Service's cluster IP, but rules out ExternalName Services.
        A `cached` API server may first try a write on an outdated copy of the object, which webhooks then see too.
        """
        self.by_endpoints, self.cached, self.flags = by_endpoints, cached, flags
        self.host, self.port = address or ("127.0.0.1", free_port())
        self.version, self.controllers, self.durable = version, controllers, durable
        self.processes = []

    def __enter__(self):
        programs.require_supported_platform()
        self.dir = Path(tempfile.mkdtemp(prefix="upsert-guard-"))
        try:
            self._start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self.processes):
            process.kill()
        if hasattr(self, "api"):
            self.api.pool.clear()
        shutil.rmtree(self.dir, ignore_errors=True)

    def spawn(self, name, command, **options):
        """Starts a process that ends with the control plane."""
        self.processes.append(Process(command, self.dir / f"{name}.log", **options))
        return self.processes[-1]

    def _start(self):
        self.url = f"https://{self.host}:{self.port}"
        self.ca, key = pki.self_signed(self.dir, "apiserver", address=self.host)
        pki.write_key(self.dir / "sa.key")
        self.token, controller_token = secrets.token_hex(), secrets.token_hex()
        (self.dir / "tokens.csv").write_text(
            f"{self.token},admin,1,system:masters\n{controller_token},system:kube-controller-manager,2\n"
        )
        (self.dir / "audit.json").write_text(json.dumps(AUDIT_POLICY))
        self.kubeconfig = self.write_kubeconfig("admin", self.token)
        self.api = Api(self.url, self.ca, self.token)
        given = os.environ.get("KUBE_APISERVER") if self.version == programs.K8S else None
        self._server_command = [
            given or programs.server_program("kube-apiserver", self.version),
            f"--etcd-servers={self._start_etcd()}",
            f"--secure-port={self.port}",
            f"--bind-address={self.host}",
            f"--advertise-address={self.host}",
            "--endpoint-reconciler-type=none",
            f"--enable-aggregator-routing={self.by_endpoints}",
            f"--watch-cache={self.cached}",
            f"--tls-cert-file={self.ca}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={self.dir}/tokens.csv",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self.dir}/sa.key",
            f"--service-account-signing-key-file={self.dir}/sa.key",
            "--service-cluster-ip-range=10.0.0.0/24",
            f"--audit-policy-file={self.dir}/audit.json",
            f"--audit-log-path={self.dir}/audit.log",
            *self.flags,
        ]
        self.start_api_server()
        if self.controllers:
            self._start_controllers(controller_token)

    def start_api_server(self):
        self.api_server = self.spawn("kube-apiserver", self._server_command)
        paths = ("/readyz", "/api/v1/namespaces/default")
        self.api_server.wait_until(lambda: all(map(self._answers, paths)), "readiness")

    def _start_etcd(self):
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.spawn(
            "etcd",
            [
                programs.program("etcd"),
                f"--data-dir={self.dir}/etcd",
                f"--listen-client-urls={client}",
                f"--advertise-client-urls={client}",
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
                *([] if self.durable else ["--unsafe-no-fsync"]),
            ],
        )
        return client

    def _start_controllers(self, token):
        manager = self.spawn(
            "kube-controller-manager",
            [
                programs.server_program("kube-controller-manager", self.version),
                f"--kubeconfig={self.write_kubeconfig('controllers', token)}",
                "--use-service-account-credentials",
                f"--service-account-private-key-file={self.dir}/sa.key",
                f"--root-ca-file={self.ca}",
                "--controllers=namespace,garbagecollector,serviceaccount,root-ca-cert-publisher",
                "--controllers=deployment,replicaset,statefulset,ephemeral-volume,endpoint,endpointslice,pvc-protection,clusterrole-aggregation",
                "--leader-elect=false",
                "--secure-port=0",
                "--kube-api-qps=200",
            ],
        )
        manager.wait_until(lambda: self._answers("/api/v1/namespaces/default/serviceaccounts/default"), "controllers")

    def _answers(self, where):
        try:
            return self.api.raw("GET", where).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def write_kubeconfig(self, name, token, url=None):
        file = self.dir / f"{name}.kubeconfig"
        cluster = {"server": url or self.url, "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "local",
            "clusters": [{"name": "local", "cluster": cluster}],
            "users": [{"name": name, "user": {"token": token}}],
            "contexts": [{"name": "local", "context": {"cluster": "local", "user": name}}],
        }
        file.write_text(json.dumps(config))
        file.chmod(0o600)
        return file

    def service_account_token(self, namespace, name):
        where = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return self.api.send("POST", where, {"spec": {"expirationSeconds": 7 * 86400}}).must()["status"]["token"]

    def account(self, namespace, name):
        """The kubeconfig of a ServiceAccount that may do anything, as a deployment tool's usually may."""
        file = self.dir / f"{namespace}-{name}.kubeconfig"
        if not file.exists():
            self.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
            self.kubectl("create", "serviceaccount", name, "-n", namespace)
            subject = f"--serviceaccount={namespace}:{name}"
            self.kubectl("create", "clusterrolebinding", file.stem, "--clusterrole=cluster-admin", subject)
            self.write_kubeconfig(file.stem, self.service_account_token(namespace, name))
        return file

    def client_of(self, namespace, name):
        self.account(namespace, name)
        return Api(self.url, self.ca, self.service_account_token(namespace, name))

    def acting_as(self, namespace, name):
        """The same control plane, for programs that run under that account."""
        other = copy.copy(self)
        other.kubeconfig = self.account(namespace, name)
        return other

    def signed_in_as(self, namespace, name):
        """The control plane and a client for an account that exists, with no more rights than it has been given."""
        other, token = copy.copy(self), self.service_account_token(namespace, name)
        other.kubeconfig = self.write_kubeconfig(f"{namespace}-{name}", token)
        return other, Api(self.url, self.ca, token)

    @property
    def env(self):
        homes = {f"HELM_{kind}_HOME": str(self.dir / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
        return homes | {
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.dir / "cache"),
            "KUBECTL_APPLYSET": "true",
        }

    def kubectl(self, *args, **options):
        return run(programs.program("kubectl"), *args, env=self.env, **options)

    def shell(self, script, **options):
        """Runs a command as a user would type it."""
        folders = [Path(sys.executable).parent, *(Path(programs.program(name)).parent for name in ("kubectl", "helm"))]
        search = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
        return run("bash", "-eo", "pipefail", "-c", script, env=self.env | {"PATH": search}, **options)

    def helm(self, *args, **options):
        return run(programs.program("helm"), *args, env=self.env, **options)

    def audit_events(self):
        lines = (self.dir / "audit.log").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def webhook_calls(self):
        """How often the API server has called any webhook, by its own count."""
        lines = self.api.raw("GET", "/metrics").data.decode().splitlines()
        prefix = "apiserver_admission_webhook_admission_duration_seconds_count"
        return sum(int(float(line.split()[-1])) for line in lines if line.startswith(prefix))
