"""Builds the Dockerfile with buildah, on a base from debootstrap. It needs root."""

import os
import shutil
import ssl
import tempfile
from contextlib import contextmanager

from harness import ROOT, programs
from harness.process import run

_PACKAGES = {"buildah": "buildah", "debootstrap": "debootstrap", "ip": "iproute2"}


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
        # pip in the build trusts what this machine trusts.
        run(*buildah, "add", base, ssl.get_default_verify_paths().cafile, "/etc/ssl/certs/ca-certificates.crt")
        run(*buildah, "config", "--env=PATH=/usr/bin:/bin", "--env=PIP_CERT=/etc/ssl/certs/ca-certificates.crt", base)
        run(*buildah, "commit", "--rm", base, "base")
        yield buildah


def build(buildah, tag, source=ROOT):
    run(*buildah, "bud", "--isolation=chroot", "--build-arg=BASE=localhost/base", f"--tag={tag}", source, timeout=1200)
