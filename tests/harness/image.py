"""Builds the Dockerfile with buildah, on a base from debootstrap. It needs root."""

import os
import shutil
import ssl
import tempfile
from contextlib import contextmanager

from harness import ROOT, programs
from harness.process import run

_PACKAGES = {"buildah": "buildah", "debootstrap": "debootstrap", "ip": "iproute2", "skopeo": "skopeo"}


def _root_file_system():
    assert os.geteuid() == 0, "debootstrap and buildah's chroot isolation need root"
    if missing := [package for name, package in _PACKAGES.items() if not shutil.which(name)]:
        run("apt-get", "update", timeout=600)
        run("apt-get", "install", "--yes", "--no-install-recommends", *missing, timeout=900)
    folder = programs.CACHE / "debootstrap"
    if not (folder / ".complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        run(
            "debootstrap",
            "--variant=minbase",
            "--include=python3-venv,ca-certificates",
            "bookworm",
            folder,
            timeout=1500,
        )
        (folder / ".complete").touch()
    for package in (folder / "var/cache/apt/archives").glob("*.deb"):
        package.unlink()
    return folder


@contextmanager
def store():
    """Yields the buildah command for a new store that holds the image `base`."""
    files = _root_file_system()
    with tempfile.TemporaryDirectory(prefix="upsert-guard-images-") as folder:
        buildah = ["buildah", "--storage-driver=vfs", f"--root={folder}/root", f"--runroot={folder}/run"]
        base = run(*buildah, "from", "scratch").stdout.strip()
        run(*buildah, "add", base, files, "/")
        run(*buildah, "config", "--env=PATH=/usr/bin:/bin", base)
        run(*buildah, "commit", "--rm", base, "base")
        yield buildah


def build(buildah, tag, source=ROOT):
    # During the build, pip trusts what this machine trusts. The image keeps none of that.
    trust = f"--volume={ssl.get_default_verify_paths().cafile}:/etc/ssl/certs/ca-certificates.crt:ro"
    options = ["--isolation=chroot", trust, "--build-arg=BASE=localhost/base"]
    run(*buildah, "bud", *options, f"--tag={tag}", source, timeout=1200)
