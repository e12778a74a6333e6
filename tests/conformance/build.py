"""Builds the Go programs in `drivers/` into the user's cache, again whenever their files change."""

import hashlib
import shutil
import sys
from pathlib import Path

from harness import programs
from harness.process import run

DRIVERS = Path(__file__).with_name("drivers")
# The provider's module has no tags. This is the release of the commit that its go.mod names.
PROVIDER_VERSION = "4.25.0"
_ENGINE, _PROVIDER = "github.com/pulumi/pulumi", "github.com/pulumi/pulumi-kubernetes/provider/v4"


def _go(driver, *args):
    go = shutil.which("go") or programs.program("go")
    return run(
        go, *args, cwd=DRIVERS / driver, env={"CGO_ENABLED": "0", "GOTOOLCHAIN": "auto", "GOGC": "400"}, timeout=7200
    ).stdout.strip()


def _compile(driver, output, package=".", **constants):
    """Without inlining or debug information, since these programs take far longer to build than to run."""
    link = " ".join(["-ldflags=-s", *(f"-X {name}={value}" for name, value in constants.items())])
    _go(driver, "build", "-gcflags=all=-l -dwarf=false", link, "-o", output, package)


def _module(driver, module, field):
    _go(driver, "mod", "download", module)
    return _go(driver, "list", "-m", "-f", "{{." + field + "}}", module)


def _built(driver, build):
    """The folder that `build` has filled."""
    sources = b"".join(file.read_bytes() for file in sorted((DRIVERS / driver).iterdir()))
    digest = hashlib.sha256(sources).hexdigest()
    with programs.exclusive(f"driver-{driver}") as folder:
        done = folder / ".built"
        if not done.exists() or done.read_text() != digest:
            print(f"Building {driver} into {folder}. The first build takes minutes.", file=sys.stderr)
            folder.mkdir(exist_ok=True)
            build(folder)
            done.write_text(digest)
    return folder


def flux_applier():
    return _built("flux", lambda folder: _compile("flux", folder / "flux-applier")) / "flux-applier"


def flux_controller(name):
    return _built(name, lambda folder: _compile(name, folder / name, f"github.com/fluxcd/{name}")) / name


def flux_kinds(name):
    """The folder with that controller's CRDs."""
    return Path(_module(name, f"github.com/fluxcd/{name}", "Dir")) / "config/crd/bases"


def kro():
    """The program, and the folder with its CRDs."""
    module = "github.com/kubernetes-sigs/kro"
    folder = _built("kro", lambda folder: _compile("kro", folder / "kro", f"{module}/cmd/controller"))
    return folder / "kro", Path(_module("kro", module, "Dir")) / "helm/crds"


def crossplane():
    """A folder with `crossplane`, the driver's `function`, and `crds`."""
    module = "github.com/crossplane/crossplane/v2"

    def build(folder):
        _compile("crossplane", folder / "crossplane", f"{module}/cmd/crossplane")
        _compile("crossplane", folder / "function")
        _copy_kinds(Path(_module("crossplane", module, "Dir")) / "cluster/crds", folder)

    return _built("crossplane", build)


def provider_kubernetes():
    """A folder with Crossplane's `provider`, and `crds`."""
    module = "github.com/crossplane-contrib/provider-kubernetes"

    def build(folder):
        _compile("provider-kubernetes", folder / "provider", f"{module}/cmd/provider")
        _copy_kinds(Path(_module("provider-kubernetes", module, "Dir")) / "package/crds", folder)

    return _built("provider-kubernetes", build)


def _copy_kinds(source, folder):
    (folder / "crds").mkdir(exist_ok=True)
    for file in source.iterdir():
        shutil.copyfile(file, folder / "crds" / file.name)


def newest_api_server():
    def build(folder):
        version = _module("kube-apiserver", "k8s.io/kubernetes", "Version")
        major, minor, _ = version.removeprefix("v").split(".")
        given = {"gitVersion": version, "gitMajor": major, "gitMinor": minor}
        constants = {f"k8s.io/component-base/version.{name}": value for name, value in given.items()}
        _compile("kube-apiserver", folder / "kube-apiserver", "k8s.io/kubernetes/cmd/kube-apiserver", **constants)

    return _built("kube-apiserver", build) / "kube-apiserver"


def pulumi_root():
    """A folder with `bin/pulumi` in it, as the Automation API expects."""

    def build(folder):
        version = _module("pulumi", f"{_ENGINE}/pkg/v3", "Version")
        constants = {f"{_ENGINE}/sdk/v3/go/common/version.Version": version}
        _compile("pulumi", folder / "bin/pulumi", f"{_ENGINE}/pkg/v3/cmd/pulumi", **constants)

    return _built("pulumi", build)


def pulumi_provider():
    """A folder with the plugin in it, to be put on PATH."""

    def build(folder):
        module = Path(_module("pulumi-kubernetes", _PROVIDER, "Dir"))
        shutil.copyfile(module / "cmd/pulumi-resource-kubernetes/schema.json", folder / "schema.json")
        constants = {f"{_PROVIDER}/pkg/version.Version": f"v{PROVIDER_VERSION}"}
        _compile("pulumi-kubernetes", folder / "pulumi-resource-kubernetes", **constants)

    return _built("pulumi-kubernetes", build)


if __name__ == "__main__":
    pulumi_provider()
    pulumi_root()
    flux_applier()
    flux_controller("kustomize-controller")
    flux_controller("helm-controller")
    kro()
    crossplane()
    provider_kubernetes()
    print(newest_api_server())
