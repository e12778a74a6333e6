"""One cluster with one node. Each test installs the guard, works it, and removes it."""

import itertools
import os
import shutil
import time
from pathlib import Path

import pytest

from e2e.test_availability import SECRET, traffic
from harness import ROOT, programs
from harness.control_plane import ControlPlane
from harness.docs import commands
from harness.guard import answers_probe, cli
from harness.objects import config_map, marks, namespace
from harness.process import eventually
from harness.replay import Pulumi

FOLDER = Path(os.environ["NODE_FOLDER"])
HOME = ("-n", "upsert-guard")
_numbers = itertools.count()


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(address=("10.0.0.1", 443)) as started:
        scheduler = programs.server_program("kube-scheduler", started.version)
        started.spawn(
            "scheduler", [scheduler, f"--kubeconfig={started.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        )
        (FOLDER / "next").write_text(started.kubectl("config", "view", "--flatten", "--raw").stdout)
        (FOLDER / "next").rename(FOLDER / "kubeconfig")
        eventually(lambda: " Ready " in started.kubectl("get", "nodes").stdout, "the node", 120, every=1)
        started.kubectl("taint", "nodes", "node", "node.kubernetes.io/not-ready-")
        yield started


@pytest.fixture
def new_namespace(plane):
    return lambda: plane.api.create(namespace(f"shop-{next(_numbers)}")).must()["metadata"]["name"]


@pytest.fixture(autouse=True)
def leaves_nothing_that_blocks(plane, new_namespace):
    yield
    assert not plane.kubectl("get", "validatingwebhookconfiguration,mutatingwebhookconfiguration").stdout
    plane.kubectl("delete", "namespace", "upsert-guard", new_namespace(), "--ignore-not-found")


def settled(plane, replicas=2):
    """Waits until only pods of the latest revision are left, and then for `doctor`."""
    plane.kubectl("rollout", "status", "deployment/upsert-guard", *HOME, "--timeout=170s")
    eventually(
        lambda: len(plane.kubectl("get", "pods", *HOME, "-o", "name").stdout.split()) == replicas, timeout=90, every=1
    )
    if replicas:
        eventually(lambda: answers_probe(plane), every=0.5)
        cli(plane, "doctor")


def helm(plane, *options, source=ROOT, tag="new"):
    chart, image = source / "manifests/chart", f"image.repository=localhost/guard,image.tag={tag}"
    plane.helm("upgrade", "--install", "upsert-guard", chart, *HOME, "--create-namespace", "--set", image, *options)


def kustomize(plane, folder, source=ROOT, tag="new"):
    """As that version's own manual says."""
    shutil.rmtree(folder / "overlay", ignore_errors=True)
    (folder / "manifests").unlink(missing_ok=True)
    (folder / "manifests").symlink_to(source / "manifests")
    plane.shell(f"IMAGE=localhost/guard:{tag}\n{commands(source / 'docs/install.md', 'With Kustomize')}", cwd=folder)


def restart(plane, ns):
    with traffic(plane.api, ns, []):
        plane.kubectl("rollout", "restart", "deployment/upsert-guard", *HOME)
        settled(plane)


def exempts_oncall(plane):
    in_filter = "oncall" in plane.kubectl("get", "validatingwebhookconfiguration", "-o", "yaml").stdout
    reply = plane.api.apply(namespace("default"), "Terraform", user="bob", groups=["oncall"], dry=True)
    assert reply.ok == in_filter
    return in_filter


def test_the_chart(plane, new_namespace):
    helm(plane)
    settled(plane)
    restart(plane, new_namespace())
    with traffic(plane.api, new_namespace(), []):
        helm(plane, "--set", "config.exempt.groups={oncall}")
        settled(plane)
        assert exempts_oncall(plane)
        plane.helm("rollback", "upsert-guard", *HOME)
        settled(plane)
        assert not exempts_oncall(plane)

    foreign = plane.api.create(config_map(new_namespace(), a="1")).must()
    manifest = config_map(foreign["metadata"]["namespace"], a="1")
    for replicas in (0, 2):
        plane.kubectl("scale", "deployment/upsert-guard", *HOME, f"--replicas={replicas}")
        settled(plane, replicas)
        takeover = Pulumi(plane.api, "aaaa").upsert(manifest)
        assert (takeover.failed_closed, takeover.refused) == (replicas == 0, replicas == 2)
        assert plane.api.patch(manifest, {"data": {"b": str(replicas)}}).ok

    helm(plane, "--set", "recorder=false,serviceAccount.name=validator")
    settled(plane)
    assert Pulumi(plane.api, "aaaa").upsert(manifest).refused
    assert marks(Pulumi(plane.api, "aaaa").upsert(config_map("default", "own", a="1")).must()) == {}
    plane.helm("uninstall", "upsert-guard", *HOME)


def test_the_kustomize_base(plane, new_namespace, tmp_path):
    kustomize(plane, tmp_path)
    settled(plane)
    restart(plane, new_namespace())
    with traffic(plane.api, new_namespace(), []):
        plane.shell(commands("docs/install.md", "Configure an overlay"), cwd=tmp_path)
        settled(plane)
    assert exempts_oncall(plane)
    plane.kubectl("diff", "-k", tmp_path / "overlay")
    plane.kubectl("delete", "-k", tmp_path / "overlay")


@pytest.mark.parametrize("way", ["helm", "kustomize"])
def test_an_upgrade_from_the_first_release(plane, new_namespace, tmp_path, way):
    def install(**version):
        helm(plane, **version) if way == "helm" else kustomize(plane, tmp_path, **version)

    api, adopted = plane.api, config_map(new_namespace(), a="1")
    install(source=FOLDER / "released", tag="released")
    plane.kubectl("rollout", "status", "deployment/upsert-guard", *HOME, "--timeout=170s")
    eventually(lambda: answers_probe(plane), every=0.5)
    api.create(adopted).must()
    api.annotate(adopted, {"upsert-guard.io/owner": "pulumi"}).must()
    before, secret = Pulumi(api, "aaaa").upsert(adopted).must(), api.get(SECRET)
    assert marks(before)["protected"] == "adopted"

    if way == "helm":
        with traffic(api, new_namespace(), []):
            helm(plane, "--reuse-values")
            settled(plane)
            helm(plane, "--set", "config.exempt.groups={oncall}")
            settled(plane)
            plane.helm("rollback", "upsert-guard", *HOME)
            settled(plane)
    else:
        install()
        started = time.monotonic()
        eventually(lambda: api.delete(adopted, dry=True).refused, timeout=120)
        print(f"No webhook was registered for {time.monotonic() - started:.0f} s")
        settled(plane)
    assert (api.get(adopted), api.get(SECRET), api.delete(adopted).refused) == (before, secret, True)
    assert Pulumi(api, "aaaa").update(adopted).ok
    cli(plane, "uninstall")
