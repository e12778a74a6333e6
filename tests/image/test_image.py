"""Builds the image with buildah on a debootstrap base, and runs its entry point as its user."""

import json
import os
import shutil
import ssl
from pathlib import Path

import pytest

from harness import ROOT, programs
from harness.control_plane import ControlPlane
from harness.guard import Guard
from harness.objects import namespace
from harness.process import run

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


@pytest.fixture(scope="module")
def root_file_system():
    assert os.geteuid() == 0, "debootstrap and buildah's chroot isolation need root"
    if missing := [name for name in ("buildah", "debootstrap") if not shutil.which(name)]:
        run("apt-get", "update", timeout=600)
        run("apt-get", "install", "--yes", *missing, timeout=900)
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
    return folder


@pytest.fixture(scope="module")
def buildah(root_file_system, tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    command = ["buildah", "--storage-driver=vfs", f"--root={store}/root", f"--runroot={store}/run"]
    base = run(*command, "from", "scratch").stdout.strip()
    run(*command, "add", base, root_file_system, "/")
    # pip in the build trusts what this machine trusts.
    run(*command, "add", base, ssl.get_default_verify_paths().cafile, "/etc/ssl/certs/ca-certificates.crt")
    run(*command, "config", "--env=PATH=/usr/bin:/bin", "--env=PIP_CERT=/etc/ssl/certs/ca-certificates.crt", base)
    run(*command, "commit", "--rm", base, "base")
    run(*command, "bud", "--isolation=chroot", "--build-arg=BASE=localhost/base", "--tag=guard", ROOT, timeout=1200)
    yield command
    shutil.rmtree(store, ignore_errors=True)


def test_the_image_guards_a_cluster_as_a_non_root_user_with_in_cluster_credentials(buildah):
    image = json.loads(run(*buildah, "inspect", "--type=image", "guard").stdout)["OCIv1"]["config"]
    container = run(*buildah, "from", "guard").stdout.strip()
    with ControlPlane() as plane:
        guard = Guard(plane, self_managed=True)
        guard.register()
        (account := plane.dir / "account").mkdir()
        (account / "token").write_text(plane.service_account_token("upsert-guard", "upsert-guard"))
        (account / "namespace").write_text("upsert-guard")
        shutil.copy(plane.ca, account / "ca.crt")
        run(*buildah, "copy", "--chown=65532:65532", container, account, ACCOUNT)
        variables = [
            "KUBERNETES_SERVICE_HOST=127.0.0.1",
            f"KUBERNETES_SERVICE_PORT={plane.port}",
            "UPSERT_GUARD_AUDIT_INTERVAL=2s",
        ]
        options = ["--isolation=chroot", *(f"--env={each}" for each in variables)]
        serve = [*image["Entrypoint"], "serve", f"--port={guard.port}", f"--metrics-port={guard.metrics_port}"]
        guard.process = plane.spawn("container", [*buildah, "run", *options, container, "--", *serve])
        guard.process.wait_until(guard.ready, "the container's readiness")
        guard.wait_until_called()

        assert plane.api.apply(namespace("default"), "Terraform").refused
        guard.process.wait_until(lambda: guard.log(event="audit"), "an audit")
        assert guard.log(event="error") == []
        server = next(each for each in guard.process.descendants() if each.name() == "upsert-guard")
        assert (image["User"], server.uids().effective) == ("65532:65532", 65532)
        assert not Path(f"/proc/{server.pid}/root/src").exists()
