"""Real kubectl, with the commands that Argo CD runs and in its order."""

import json

import pytest

from conformance.tools import Application, Kustomization
from harness.objects import ADOPT_FROM, config_map, having, marks, role_and_binding, volume_claim
from harness.replay import Argo

tracking = pytest.mark.parametrize("label", [None, *Argo.LABELS])
program_names = pytest.mark.parametrize("program", [Argo.agent, "kubectl"])


@tracking
@program_names
def test_its_own_role_is_reconciled_then_applied_and_pruned(api, plane, ns, label, program):
    app = Application(plane, "apps", label, program)
    for verb in ("get", "list"):
        for obj in role_and_binding(ns, "reader", verb):
            assert "upsert-guard" not in app.sync_client_side(obj).must().output
            assert marks(api.get(obj)) == {}
    app.prune(obj).must()
    assert api.gone(obj)


@tracking
@program_names
def test_a_foreign_role_is_refused_at_the_reconcile(api, plane, ns, label, program):
    app, (role, _) = Application(plane, "apps", label, program), role_and_binding(ns, "reader", "get")
    before = api.create(role).must()
    refusal = app.sync_client_side(role)
    app.prune(role).must()
    assert (refusal.refused, "argocd:apps would take it over" in refusal.output, api.get(role)) == (True, True, before)
    for _ in range(2):
        app.sync_client_side(having(role, {ADOPT_FROM: "none"})).must()
    assert app.prune(role).refused


@tracking
@program_names
def test_replace_is_refused_on_another_tools_object_and_passes_on_its_own(api, plane, ns, label, program):
    app, own, theirs = Application(plane, "apps", label, program), config_map(ns, "own"), config_map(ns, a="1")
    Kustomization(plane, "apps").sync(theirs).must()
    before = api.get(theirs)
    assert (app.replace(theirs).refused, api.get(theirs)) == (True, before)
    for step in (app.replace, app.replace, app.sync_client_side, app.replace, app.sync, app.replace):
        assert "upsert-guard" not in step(own).must().output
    assert marks(api.get(own)) == {}


def test_replace_keeps_an_adoption_and_moves_between_applications(api, guard, plane, foreign, ns):
    old, new, own = Application(plane, "old"), Application(plane, "new"), config_map(ns, "own", a="1")
    guard.cli("adopt", "cm/settings", "-n", ns, "--owner", old.id)
    for _ in range(2):
        old.replace(foreign).must()
    assert (old.prune(foreign).refused, old.replace(foreign, force=True).refused) == (True, True)
    old.replace(own).must()
    assert "moves from argocd:old to argocd:new" in new.replace(own).must().output


def test_the_charts_tracking_label_names_the_application(api, plane, foreign, ns):
    by_label, obj = Application(plane, "apps", Argo.LABELS[1]), config_map(ns, "own", a="1")
    assert by_label.sync_client_side(foreign).refused
    rendered = having(obj, labels={Argo.LABELS[0]: "a-release"})
    for app in (by_label, Application(plane, "apps"), by_label):
        assert "upsert-guard" not in app.sync_client_side(rendered).must().output
    assert "moves from argocd:apps" in Application(plane, "other", Argo.LABELS[1]).sync_client_side(rendered).output


@tracking
def test_neither_a_prune_nor_a_forced_replace_deletes_an_operators_volume(api, plane, ns, label):
    app, claim = Application(plane, "apps", label), volume_claim(ns)
    api.create(app.replay.marked(claim), "an-operator").must()
    assert (app.prune(claim).refused, app.replace(claim, force=True).refused, api.exists(claim)) == (True, True, True)


def test_server_side_diff_only_warns(api, plane, foreign):
    before = api.get(foreign)
    assert "would take it over" in Application(plane, "apps").diff(foreign).must().output
    assert api.get(foreign) == before


@tracking
def test_a_person_may_set_the_marker_and_reconcile_their_own_role(api, plane, foreign, ns, label):
    marked = Argo(api, "apps", label).marked(foreign)
    plane.kubectl("patch", "cm/settings", "-n", ns, "-p", json.dumps({"metadata": marked["metadata"]}))
    role, _ = role_and_binding(ns, "reader", "get")
    for each in (role, having(role, labels={Argo.LABELS[0]: "a-release"})):
        assert plane.kubectl("auth", "reconcile", "-f", "-", stdin=json.dumps(each)).stderr.count("upsert-guard") == 0
    assert (marks(api.get(foreign)), marks(api.get(role))) == ({}, {})
