"""An OpenTofu workspace with the real Kubernetes and Helm providers."""

import json

from harness import programs
from harness.process import run


class Workspace:
    def __init__(self, plane, directory, providers=None):
        """`providers` maps each provider's name to its settings and the folder that holds it."""
        self.plane, self.dir = plane, directory
        directory.mkdir(exist_ok=True)
        self.use(providers or {"kubernetes": ({"config_path": str(plane.kubeconfig)}, programs.terraform_plugins())})

    def use(self, providers):
        self.providers = providers
        self.write({})
        (self.dir / ".terraform.lock.hcl").unlink(missing_ok=True)
        self.run("init", *(f"-plugin-dir={folder}" for _, folder in providers.values()))

    def write(self, resources):
        sources = {name: {"source": f"registry.terraform.io/hashicorp/{name}"} for name in self.providers}
        config = {
            "terraform": {"required_providers": sources},
            "provider": {name: settings for name, (settings, _) in self.providers.items()},
            **({"resource": resources} if resources else {}),
        }
        (self.dir / "main.tf.json").write_text(json.dumps(config))

    def run(self, *args, check=True):
        env = self.plane.env | {"TF_CLI_ARGS": "-no-color", "TF_INPUT": "0", "CHECKPOINT_DISABLE": "1"}
        env["TF_DISABLE_PLUGIN_TLS"] = "1"  # Each start of a provider would make a key for its local socket.
        return run(programs.program("tofu"), *args, cwd=self.dir, env=env, check=check)

    def shell(self, script, **options):
        """Runs a recipe that is written for Terraform."""
        return self.plane.shell(f'terraform() {{ tofu "$@"; }}\n{script}', cwd=self.dir, stdin="yes\n", **options)

    def apply(self, resources=None, check=True):
        if resources is not None:
            self.write(resources)
        return self.run("apply", "-auto-approve", check=check)

    def import_manifest(self, address, obj):
        meta = obj["metadata"]
        where = f"namespace={meta['namespace']}," if "namespace" in meta else ""
        identity = f"apiVersion={obj['apiVersion']},kind={obj['kind']},{where}name={meta['name']}"
        self.run("import", f"kubernetes_manifest.{address}", identity)

    def output_of(self, *args):
        """Whether it went well or not, with OpenTofu's line wrapping undone."""
        result = self.run(*args, "-auto-approve", check=False)
        return " ".join((result.stdout + result.stderr).split())

    def plan_is_empty(self):
        return self.run("plan", "-detailed-exitcode", check=False).returncode == 0
