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
    return run(go, *args, cwd=DRIVERS / driver, env={"CGO_ENABLED": "0"}, timeout=3600).stdout.strip()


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
    return _built("flux", lambda folder: _go("flux", "build", "-o", folder / "flux-applier")) / "flux-applier"


def pulumi_root():
    """A folder with `bin/pulumi` in it, as the Automation API expects."""

    def build(folder):
        version = _module("pulumi", f"{_ENGINE}/pkg/v3", "Version")
        link = f"-ldflags=-s -X {_ENGINE}/sdk/v3/go/common/version.Version={version}"
        _go("pulumi", "build", link, "-o", folder / "bin/pulumi", f"{_ENGINE}/pkg/v3/cmd/pulumi")

    return _built("pulumi", build)


def pulumi_provider():
    """A folder with the plugin in it, to be put on PATH."""

    def build(folder):
        module = Path(_module("pulumi-kubernetes", _PROVIDER, "Dir"))
        shutil.copyfile(module / "cmd/pulumi-resource-kubernetes/schema.json", folder / "schema.json")
        link = f"-ldflags=-s -X {_PROVIDER}/pkg/version.Version=v{PROVIDER_VERSION}"
        _go("pulumi-kubernetes", "build", link, "-o", folder / "pulumi-resource-kubernetes")

    return _built("pulumi-kubernetes", build)


if __name__ == "__main__":
    pulumi_provider()
    pulumi_root()
    flux_applier()
