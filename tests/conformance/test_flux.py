"""Flux's applier, with kustomize-controller's options."""

import pytest

from conformance.tools import Kustomization
from harness.objects import INTENT, config_map, deployment, having, marks, namespace
from harness.replay import Plain


@pytest.fixture
def flux(guard):
    return Kustomization(guard.plane, "apps")


def frozen(ns, value):
    return config_map(ns, a=value) | {"immutable": True}


def test_force_replaces_its_own_object_after_an_immutable_change(api, flux, ns):
    flux.sync(frozen(ns, "1")).must()
    assert not flux.sync(frozen(ns, "2")).ok
    flux.sync(frozen(ns, "2"), force=True).must()
    assert (api.get(config_map(ns))["data"], marks(api.get(config_map(ns)))) == ({"a": "2"}, {})


@pytest.mark.parametrize("name", ["settings", "is-immutable"])
def test_force_does_not_delete_a_foreign_object_with_an_immutable_change(api, flux, ns, name):
    first, second = (frozen(ns, value) | {"metadata": config_map(ns, name)["metadata"]} for value in "12")
    before = api.create(first).must()
    assert (flux.sync(second, force=True).refused, api.get(first)) == (True, before)


def test_force_does_not_delete_an_adopted_object(api, guard, flux, ns):
    api.create(frozen(ns, "1")).must()
    guard.cli("adopt", "cm/settings", "-n", ns, "--owner", flux.id)
    flux.sync(frozen(ns, "1")).must()
    blocked = flux.sync(frozen(ns, "2"), force=True)
    assert ("protected from deletion" in blocked.output, api.get(config_map(ns))["data"]) == (True, {"a": "1"})


def test_a_refusal_stops_its_stage_but_not_the_stage_before(api, flux, foreign, ns):
    earlier, beside = namespace(f"{ns}-new"), config_map(ns, "beside", a="1")
    assert flux.sync(beside, foreign, earlier).refused
    assert (api.exists(earlier), api.exists(beside)) == (True, False)


def test_a_blocked_prune_passes_once_the_object_says_to_leave_it(api, guard, flux, foreign, ns):
    guard.cli("adopt", "cm/settings", "-n", ns, "--owner", flux.id)
    flux.sync(foreign).must()
    assert "kustomize.toolkit.fluxcd.io/prune=disabled" in flux.prune(foreign).output
    api.annotate(foreign, {"kustomize.toolkit.fluxcd.io/prune": "disabled"}).must()
    assert (flux.prune(foreign).ok, api.exists(foreign)) == (True, True)


def test_the_documented_patch_leaves_the_owner(api, flux, ns):
    helm, obj = Plain.helm(api, "web"), config_map(ns, a="1")
    helm.sync(obj).must()
    switches = {"kustomize.toolkit.fluxcd.io/ssa": "merge", "kustomize.toolkit.fluxcd.io/prune": "disabled"}
    patch = having(config_map(ns, b="2"), switches | {INTENT: "patch"})
    for step in (flux.sync, flux.sync, flux.prune):
        step(patch).must()
        assert helm.sync(obj).must()["data"] == {"a": "1", "b": "2"}


def test_a_prune_may_end_with_its_own_namespace(api, flux, ns):
    objects = [namespace(f"{ns}-own"), config_map(f"{ns}-own", a="1"), deployment(f"{ns}-own", replicas=1)]
    flux.sync(*objects).must()
    flux.prune(*objects).must()
    assert not api.exists(objects[0])
