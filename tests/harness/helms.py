"""The real programs that install a Helm release, behind one interface. The release is always called `web`."""

import itertools
import re
import shlex
import shutil
from pathlib import Path

from harness import programs
from harness.process import run
from harness.tofu import Workspace


class HelmCli:
    def __init__(self, plane, namespace, binary, storage="secret"):
        self.plane, self.namespace, self.binary, self.storage = plane, namespace, binary, storage

    def run(self, *args, check=True):
        env = self.plane.env | {"HELM_DRIVER": self.storage}
        return run(self.binary, *args, "-n", self.namespace, env=env, check=check)

    def deploy(self, chart, take_ownership=False, check=True):
        """Installs or upgrades. A takeover comes with Helm's clean-up after a failure, which is what deletes."""
        options = ["--take-ownership", "--atomic"] if take_ownership else []
        return self.run("upgrade", "--install", "web", chart, "--create-namespace", *options, check=check)

    def uninstall(self, check=True):
        return self.run("uninstall", "web", check=check)


class HelmProvider:
    """Terraform's `helm_release`, under OpenTofu."""

    def __init__(self, plane, namespace, folder, version, storage="secret", name=None):
        """With a `name`, the provider's process is called that, as another program that embeds Helm would be."""
        self.namespace, self.folder, self.name = namespace, folder, name
        self.settings = {"helm_driver": storage, "kubernetes": {"config_path": str(plane.kubeconfig)}}
        self.tofu = Workspace(plane, folder / "workspace", self._provider(version))
        self._runs = itertools.count()

    def _provider(self, version):
        plugins = Path(programs.helm_provider_plugins(version))
        if self.name:
            (real,) = plugins.rglob("terraform-provider-helm*")
            wrapper = self.folder / "plugins" / real.relative_to(plugins)
            wrapper.parent.mkdir(parents=True)
            wrapper.write_text(f'#!/bin/bash\nexec -a {shlex.quote(self.name)} {shlex.quote(str(real))} "$@"\n')
            wrapper.chmod(0o755)
            plugins = self.folder / "plugins"
        return {"helm": (self.settings, plugins)}

    def change_version(self, version):
        self.tofu.use(self._provider(version))

    def deploy(self, chart, take_ownership=False, check=True, atomic=False):
        release = {
            "name": "web",
            "namespace": self.namespace,
            "chart": str(chart),
            "create_namespace": True,
            "wait": False,
            "take_ownership": take_ownership,
            "atomic": atomic or take_ownership,
            # The provider does not notice a change inside a local chart.
            "values": [f"run: {next(self._runs)}"],
        }
        result = self.tofu.apply({"helm_release": {"web": release}}, check=check)
        result.stderr = " ".join(result.stderr.split())  # OpenTofu wraps its lines.
        return result

    def uninstall(self, check=True):
        return self.tofu.run("destroy", "-auto-approve", check=check)


def consent_command(refusal):
    allow, adopt = (
        "upsert-guard allow-delete .*? --reason 'your reason'",
        r"upsert-guard adopt .*? --owner \S+( --force-conflicts)?",
    )
    return re.search(f"To consent[ a-z]*: ({allow}( && {adopt})?|{adopt})", refusal)[1]


def helm_program(kind, plane, namespace, folder, storage="secret"):
    if kind == "helm-3":
        return HelmCli(plane, namespace, programs.helm_3(), storage)
    if kind == "helm-4":
        return HelmCli(plane, namespace, programs.program("helm"), storage)
    if kind == "renamed-helm-4":
        return HelmCli(plane, namespace, shutil.copy(programs.program("helm"), folder / "Terraform-cli"), storage)
    if kind.startswith("provider-"):
        return HelmProvider(plane, namespace, folder, kind.removeprefix("provider-"), storage)
    return HelmProvider(
        plane, namespace, folder, programs.HELM_PROVIDERS[-1], storage, kind.removeprefix("embedded-in-")
    )
