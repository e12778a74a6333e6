"""What the cluster can still do when the guard, or the guard's way to the API server, is down."""

import threading
import time

import pytest

from harness.guard import Guard
from harness.network import Relay
from harness.objects import (
    ALLOW_DELETE,
    CONTRIBUTORS,
    INTENT,
    MODE,
    OWNER,
    PROTECTED,
    config_map,
    crd,
    deployment,
    establish,
    exported,
    having,
    marks,
    namespace,
)
from harness.process import eventually
from harness.replay import Argo, Crossplane, Flux, Plain, Pulumi, velero_restore


@pytest.fixture
def outage(spare_guard):
    """Call it to kill the only replica."""
    return spare_guard.running({"exempt": {"groups": ["oncall"]}}).process.kill


@pytest.fixture
def api(spare):
    return spare.api


def every_tool(api):
    terraform = Plain(api, "Terraform", "terraform")
    return [
        Pulumi(api, "aaaa"),
        Plain.helm(api, "web"),
        Flux(api, "a"),
        Argo(api, "a"),
        Crossplane(api, "a"),
        terraform,
    ]


def protected(api, ns, name="protected"):
    obj = config_map(ns, name, a="1")
    api.create(having(obj, labels={PROTECTED: "manual"})).must()
    return obj


def test_steady_applies_creates_edits_and_deletes_work(api, ns, outage):
    for index, tool in enumerate(every_tool(api)):
        tool.sync(config_map(ns, f"own-{index}", a="1")).must()
        tool.sync(config_map(ns, f"bare-{index}")).must()
        api.create(config_map(ns, f"adopted-{index}", a="1")).must()
        api.annotate(config_map(ns, f"adopted-{index}"), {OWNER: tool.id}, "upsert-guard").must()
        for _ in range(2):
            tool.sync(config_map(ns, f"adopted-{index}", a="1")).must()
    posted, definition = config_map(ns, "posted", a="1"), crd(f"{ns}.example.com")
    Pulumi(api, "bbbb").post(posted).must()
    Pulumi(api, "bbbb").upsert(definition).must()
    outage()
    for index, tool in enumerate(every_tool(api)):
        for name in ("own", "bare", "adopted", "new"):
            obj = config_map(ns, f"{name}-{index}", a="2")
            tool.sync(obj).must()
            api.patch(obj, {"data": {"b": "by hand"}}, "kubectl-edit").must()
            tool.sync(having(obj, labels={"changed": "yes"})).must()
            assert api.delete(obj).ok == (name != "adopted")
    for _ in range(2):
        assert Pulumi(api, "bbbb").update(posted).ok
        assert Pulumi(api, "bbbb").update(definition).ok
    api.create(deployment(ns, replicas=1)).must()
    assert eventually(lambda: api.send("GET", f"/api/v1/namespaces/{ns}/pods").body["items"])


def test_contributions_previews_moves_helm_and_restores_work(api, ns, outage):
    shared, moved, taken = (config_map(ns, name, a="1") for name in ("shared", "moved", "taken"))
    api.create(having(shared, {CONTRIBUTORS: "crossplane"})).must()
    Crossplane(api, "a").sync(config_map(ns, "shared", c="1")).must()
    Flux(api, "old").sync(moved).must()
    api.create(taken).must()
    backup = Pulumi(api, "aaaa").upsert(config_map(ns, "restored", a="1")).must()
    api.delete(backup).must()
    outage()
    patch = Pulumi(api, "bbbb")
    assert patch.upsert(having(config_map(ns, "shared", b="1"), {INTENT: "patch"})).ok
    assert patch.relinquish(shared).ok
    assert api.apply(having(config_map(ns, "shared"), labels={"a": "b"}), "Terraform").ok
    assert Crossplane(api, "a").sync(config_map(ns, "shared", c="2")).ok
    assert (patch.preview(taken).ok, Argo(api, "a").diff(taken).ok) == (True, True)
    assert Flux(api, "new").sync(moved).ok
    # A failed write of one of these can lead to a delete, which only a guard that is up could stop.
    for tool in (Plain.helm(api, "web"), Flux(api, "a"), Argo(api, "a")):
        assert tool.sync(taken).ok
    assert velero_restore(api, backup).ok


def test_takeovers_and_deletes_of_protected_objects_fail(api, ns, outage):
    foreign, held, definition = config_map(ns, a="1"), protected(api, ns), establish(api, f"{ns}.example.com")
    api.create(foreign).must()
    owned = config_map(ns, "owned", a="1")
    Pulumi(api, "bbbb").upsert(owned).must()
    outage()
    for tool in every_tool(api):
        if not tool.id.startswith(("helm", "flux", "argocd")):
            for obj in (foreign, owned, namespace(ns), having(foreign, {OWNER: tool.id, INTENT: "patch"})):
                assert tool.sync(obj).failed_closed, tool.id
    assert Pulumi(api, "aaaa").upsert(having(namespace(ns), labels={MODE: "off"})).failed_closed
    for obj in (held, namespace(ns), definition):
        assert api.delete(obj).failed_closed


def test_every_way_out_works(api, spare, ns, outage):
    overridden, exempt, released = (protected(api, ns, name) for name in ("overridden", "exempt", "released"))
    system, original = protected(api, "kube-system", ns), config_map(ns, "original", a="1")
    api.create(original).must()
    api.annotate(original, {OWNER: "terraform"}).must()
    outage()
    api.annotate(overridden, {ALLOW_DELETE: "outage"}).must()
    assert api.delete(overridden).ok
    assert api.apply(exempt, "Terraform", user="bob", groups=["oncall"]).ok
    assert api.delete(exempt, user="bob", groups=["oncall"]).ok
    spare.shell(f"upsert-guard unprotect cm/released -n {ns}")
    assert api.delete(released).ok
    assert (api.apply(system, "Terraform").ok, api.delete(system).ok) == (True, True)
    assert api.delete(api.create(exported(api.get(original), "copy")).must()).ok
    child = having(config_map(ns, "child"), labels={PROTECTED: "adopted"})
    assert api.delete(api.create(child, "an-operator").must()).ok


@pytest.mark.parametrize("mode", ["off", "warn", "audit"])
def test_a_namespace_can_leave_enforce_mode(api, ns, outage, mode):
    held = protected(api, ns)
    outage()
    api.label(namespace(ns), {MODE: mode}).must()
    eventually(lambda: api.apply(held, "Terraform").ok)
    assert api.delete(held).ok
    assert api.delete(namespace(ns)).ok


def test_a_terminating_namespace_finishes(api, ns, outage):
    protected(api, ns)
    api.annotate(namespace(ns), {ALLOW_DELETE: "closing"}).must()
    api.delete(namespace(ns)).must()
    api.annotate(namespace(ns), {ALLOW_DELETE: None}).must()
    outage()
    assert not api.delete(namespace(ns)).failed_closed
    eventually(lambda: api.gone(namespace(ns)), timeout=60)


def test_an_adoption_that_the_recorder_missed_is_refused(api, spare, spare_guard, ns):
    spare_guard.uninstall()
    foreign, consented = config_map(ns, a="1"), having(config_map(ns, "consented", a="1"), {OWNER: "pulumi"})
    with Guard(spare):
        for obj in (foreign, consented):
            api.create(obj).must()
        spare.kubectl("delete", "mutatingwebhookconfiguration", "upsert-guard")
        eventually(lambda: not Pulumi(api, "aaaa").preview(foreign).warnings)
        assert "would take it over" in Pulumi(api, "aaaa").upsert(foreign).message
        assert "could not be recorded" in Pulumi(api, "aaaa").upsert(consented).message


@pytest.mark.parametrize("fault", ["slow", "gone"])
def test_with_its_api_access_broken_the_guard_answers_in_time_and_stays_ready(api, spare, spare_guard, ns, fault):
    spare_guard.uninstall()
    foreign, held, name_only = config_map(ns, a="1"), protected(api, ns), config_map(ns, "bare")
    with (
        Relay(spare.port) as link,
        Guard(spare, {"audit": {"interval": "2s"}}, self_managed=True, api_url=link.url) as guard,
    ):
        time.sleep(1)  # Timestamps are whole seconds, and these objects must be younger than the guard.
        for obj in (foreign, name_only):
            api.create(obj).must()
        link.stalled, link.backends = fault == "slow", link.backends if fault == "slow" else []
        link.cut()
        readiness, done = [], threading.Event()
        watcher = threading.Thread(
            target=lambda: [readiness.append(guard.ready()) for _ in iter(lambda: done.wait(0.2), True)]
        )
        watcher.start()
        try:
            # Each is the guard's own answer. Had it been late, the API server would have failed open or closed.
            assert api.apply(foreign, "Terraform").refused
            assert api.apply(name_only, "Terraform").refused
            assert api.delete(held).refused
            unchecked = api.delete(namespace(ns))
            assert (unchecked.refused, "could not be checked" in unchecked.message) == (True, True)
            assert marks(Plain.helm(api, "web").sync(foreign).must())["protected"] == "adopted"
        finally:
            done.set()
            watcher.join()
        assert set(readiness) == {True}
