"""What Flux's applier and Argo CD's kubectl have in common."""

import json
import re

import pytest

from harness.objects import ADOPT_FROM, config_map, having, marks
from harness.replay import velero_restore


def test_its_own_object_lives_and_is_pruned_with_no_word_from_the_guard(api, gitops, ns):
    app = gitops("apps")
    for value in "112":
        assert "Warning" not in app.sync(config_map(ns, a=value)).must().output
    assert marks(api.get(config_map(ns))) == {}
    app.prune(config_map(ns)).must()
    assert api.gone(config_map(ns))


@pytest.mark.parametrize("consent", ["command", "in Git"])
def test_a_takeover_needs_consent_and_is_then_not_pruned(api, plane, gitops, ns, consent):
    app, obj = gitops("apps"), config_map(ns, a="1")
    plane.kubectl("apply", "-f", "-", stdin=json.dumps(obj))
    before, refusal = api.get(obj), app.sync(obj)
    app.prune(obj).must()
    assert (refusal.refused, api.get(obj)) == (True, before)
    if consent == "command":
        plane.shell(re.search(r"upsert-guard adopt .*? --owner \S+", refusal.output)[0])
    else:
        obj = having(obj, {ADOPT_FROM: "none"})
    for _ in range(2):
        app.sync(obj).must()
        assert (marks(api.get(obj))["owner"], marks(api.get(obj))["protected"]) == (app.id, "adopted")
    assert (app.prune(obj).refused, api.exists(obj)) == (True, True)


def test_a_move_passes_when_the_new_instance_comes_first(api, gitops, ns):
    old, new, obj = gitops("old"), gitops("new"), config_map(ns, a="1")
    old.sync(obj).must()
    before = api.get(obj)["metadata"]["uid"]
    new.sync(obj).must()
    old.prune(obj).must()
    assert (api.get(obj)["metadata"]["uid"], marks(api.get(obj))["owner"]) == (before, new.id)


def test_a_move_passes_when_the_old_instance_prunes_first(api, gitops, ns):
    old, obj = gitops("old"), config_map(ns, a="1")
    old.sync(obj).must()
    old.prune(obj).must()
    gitops("new").sync(obj).must()
    assert marks(api.get(obj)) == {}


@pytest.mark.parametrize("with_managed_fields", [True, False])
def test_a_restored_object_is_pruned(api, gitops, ns, with_managed_fields):
    app, obj = gitops("apps"), config_map(ns, a="1")
    app.sync(obj).must()
    backup = api.get(obj)
    api.delete(obj).must()
    if not with_managed_fields:
        del backup["metadata"]["managedFields"]
    velero_restore(api, backup).must()
    app.prune(obj).must()
    assert api.gone(obj)


def test_a_fight_ends_and_neither_prunes(api, gitops, ns):
    first, second, obj = gitops("first"), gitops("second"), config_map(ns, a="1")
    refused = [app.sync(config_map(ns, a=app.id)).refused for app in (first, second) * 3]
    assert refused == [False, False, False, False, True, False]
    assert (first.prune(obj).ok, second.prune(obj).refused) == (True, True)
    assert (marks(api.get(obj))["owner"], marks(api.get(obj))["protected"]) == (second.id, "contested")
