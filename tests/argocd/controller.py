"""Argo CD's real application controller and repo server, with Redis and a Git repository on disk."""

import base64
import json
import os
import shutil
import socket
from contextlib import suppress

from harness import programs
from harness.gitops import ARGO_HOME, BROKEN, REGISTERED, ArgoRepository, Run
from harness.objects import config_map, having
from harness.process import eventually, free_port, run
from harness.strict import ACCOUNTS

_REFRESH = "argocd.argoproj.io/refresh"
# The tests ask for refreshes and syncs as Argo CD's API server does.
_SERVER = "argocd-server"
# No volume is ever bound here, and a wave waits for the health of the one before it.
_SETTINGS = {"resource.customizations.health.PersistentVolumeClaim": 'return {status = "Healthy"}'}
_EVERYTHING = {
    "sourceRepos": ["*"],
    "destinations": [{"server": "*", "namespace": "*"}],
    "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
}


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _spawn(plane, role, *flags, **env):
    # A request that names no manager is recorded under the program's name.
    (link := plane.dir / role).symlink_to(os.environ["ARGOCD"])
    (scratch := plane.dir / f"{role}-tmp").mkdir()
    # Argo CD's image has a script of this name, which reports a commit's signature. No commit here has one.
    (scratch / "git-verify-wrapper.sh").symlink_to(shutil.which("true"))
    env["PATH"] = os.pathsep.join([str(scratch), os.environ["PATH"]])
    folders = ("ARGOCD_SSH_DATA_PATH", "ARGOCD_TLS_DATA_PATH", "ARGOCD_PLUGINSOCKFILEPATH", "TMPDIR", "HOME")
    env |= dict.fromkeys(folders, str(scratch)) | {"ARGOCD_GPG_ENABLED": "false"}
    return plane.spawn(role, [link, f"--metrics-port={free_port()}", *flags], env=env)


def _register_cluster(plane):
    token, ca = plane.service_account_token(*ACCOUNTS["argocd"]), base64.b64encode(plane.ca.read_bytes()).decode()
    config = json.dumps({"bearerToken": token, "tlsClientConfig": {"caData": ca}})
    secret = {"kind": "Secret", "stringData": {"name": REGISTERED, "server": plane.url, "config": config}}
    labels = {"argocd.argoproj.io/secret-type": "cluster"}
    plane.api.create(having(config_map(ARGO_HOME, REGISTERED), labels=labels) | secret).must()


class ArgoCd(ArgoRepository):
    """As it is installed: tracking by annotation, with client-side apply and diff."""

    settings, always, flags = _SETTINGS, (), ()

    @classmethod
    def start(cls, plane):
        kubeconfig = plane.account(*ACCOUNTS["argocd"])
        cls.define_kinds(plane.api)
        project = {"apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject", "spec": _EVERYTHING}
        secret = {"kind": "Secret", "stringData": {"server.secretkey": "unused"}}
        for name, fields in (("argocd-cm", {"data": cls.settings}), ("argocd-secret", secret), ("default", project)):
            part_of = {"app.kubernetes.io/part-of": "argocd"}
            plane.api.create(having(config_map(ARGO_HOME, name), labels=part_of) | fields).must()
        _register_cluster(plane)
        redis, repo = free_port(), free_port()
        plane.spawn("redis", [programs.program("redis-server"), "--port", redis, "--save", ""], cwd=plane.dir)
        cache = f"--redis=127.0.0.1:{redis}"
        sockets = {"ARGOCD_ASK_PASS_SOCK": str(plane.dir / "ask.sock")}
        server = _spawn(plane, "argocd-repo-server", cache, f"--port={repo}", **sockets)
        server.wait_until(lambda: _listens(repo) and _listens(redis), "the repo server")
        plane.controller = _spawn(
            plane,
            "argocd-application-controller",
            *(cache, f"--repo-server=127.0.0.1:{repo}", f"--namespace={ARGO_HOME}"),
            *cls.flags,
            KUBECONFIG=str(kubeconfig),
            ARGOCD_FAKE_IN_CLUSTER="true",
            ARGOCD_SYNC_WAVE_DELAY="0",
        )

    def __init__(self, world, name="git"):
        super().__init__(world, name)
        self.checkout = world.folder / name
        self.url = self.checkout.as_uri()
        run("git", "init", "--initial-branch=main", self.checkout)

    @property
    def is_up(self):
        return self.world.plane.controller.child.poll() is None

    def _git(self, *args):
        return run("git", "-c", "user.name=tests", "-c", "user.email=tests@example.com", *args, cwd=self.checkout)

    def push(self):
        for folder, objects in self.folders.items():
            shutil.rmtree(self.checkout / folder, ignore_errors=True)
            (self.checkout / folder).mkdir()
            (self.checkout / folder / ".keep").touch()
            for index, obj in enumerate(objects):
                (self.checkout / folder / f"{index}.yaml").write_text(obj if obj is BROKEN else json.dumps(obj))
        self._git("add", "--all")
        self._git("commit", "--allow-empty", "--message=change")
        self.revision = self._git("rev-parse", "HEAD").stdout.strip()
        self._refresh()

    def _refresh(self):
        for folder in self.folders:
            if self.api.gone(self.manifest(folder)):
                self.api.create(self.manifest(folder), _SERVER).must()
        # The controller can miss a request that comes just as it ends another, so one that lingers is made anew.
        for kind in ("normal", "hard") * 5:
            for folder in self.folders:
                self.api.annotate(self.manifest(folder), {_REFRESH: kind}, _SERVER).must()
            with suppress(AssertionError):
                eventually(lambda: not any(map(self._awaits_refresh, self.folders)), timeout=8)
                return
        raise AssertionError(f"no refresh:\n{self.world.plane.controller.log.read_text()[-3000:]}")

    def _awaits_refresh(self, folder):
        return self.is_up and _REFRESH in self.api.get(self.manifest(folder))["metadata"].get("annotations", {})

    def reconcile_one(self, folder, prune=True):
        options = [*self.always, *self.sync_options(folder)]
        sync = {"revision": self.revision, "prune": prune, "syncOptions": options}
        app = self.manifest(folder)
        self.api.patch(app, {"operation": {"sync": sync}, "status": {"operationState": None}}, _SERVER).must()
        self.world.plane.controller.wait_until(lambda: "operation" not in self.api.get(app), "a sync")
        state = self.api.get(app)["status"]["operationState"]
        self._refresh()
        messages = (each.get("message", "") for each in (state, *state.get("syncResult", {}).get("resources", ())))
        return Run(state["phase"] == "Succeeded", "\n".join(messages))

    def begin_delete(self, folder):
        cascade = {"metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}}
        self.api.patch(self.manifest(folder), cascade).must()
        self.api.delete(self.manifest(folder)).must()


class ArgoCdByLabel(ArgoCd):
    """With the other settings that are common: tracking by label, and server-side apply and diff."""

    settings = _SETTINGS | {"application.resourceTrackingMethod": "label"}
    always, flags = ("ServerSideApply=true",), ("--server-side-diff-enabled",)
