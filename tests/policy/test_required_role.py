"""With `overrides.requireRole`: which writes need the role, by the policy and by the filters alike."""

import json

import pytest

from harness import selection
from harness.agreement import action_of
from harness.objects import ADOPTED, ALLOW_DELETE, CONTRIBUTORS, MODE, OWNER, PROTECTED, config_map, having, namespace
from harness.offline import guarded_api
from harness.steps import with_parent
from harness.stories import NOW, adopted, policy, table, webhooks
from upsert_guard.policy.objects import Ref
from upsert_guard.policy.overrides import needs_role, right_to_override

CONFIG = {
    "overrides": {"requireRole": True},
    "tools": {"kubectl": "on"},
    "exempt": {"users": ["root"]},
    "protect": [{"names": ["ruled"]}, {"names": ["tried"], "mode": "warn"}],
}
X, SHOP, UNTIL = config_map("shop", "x", a="1"), namespace("shop"), f"{ALLOW_DELETE}-until"
MANUAL, ALLOWED = having(X, labels={PROTECTED: "manual"}), having(X, {ALLOW_DELETE: "why", UNTIL: "2999-01-01"})
MOVED = having(X, {ADOPTED: adopted("flux:a/b", "flux:a/a", "move")[ADOPTED]}, {PROTECTED: "adopted"})
ALLOWS, RELEASES = {"annotations": {ALLOW_DELETE: "why"}}, {"labels": {PROTECTED: None}}
GC = "system:serviceaccount:kube-system:generic-garbage-collector"


def request_for(obj, metadata, manager="kubectl-annotate", config=CONFIG, maker="an-operator", **sender):
    """As the closed webhook gets it while the guard is down."""
    requests = []
    api = guarded_api(json.dumps(config), None, lambda request, *_: requests.append(request), away_for=2)
    api.create(obj, maker).must()
    api.patch(obj, {"metadata": metadata}, manager, **sender).must()
    return requests[-1]


def reached(request, config=CONFIG, label=None):
    hooks = selection.reached(webhooks(json.dumps(config)), request, {MODE: label} if label else {})
    return [each["name"].partition(".")[0] for each in hooks]


@table(
    ("obj", "metadata", "options", "expected"),
    {
        "allow-delete": (X, ALLOWS, {}, True),
        "the same, by a tool": (X, ALLOWS, {"manager": "helm"}, True),
        "the same, in kube-system": (config_map("kube-system"), ALLOWS, {}, True),
        "dropping its end": (ALLOWED, {"annotations": {UNTIL: None}}, {}, True),
        "dropping it": (ALLOWED, {"annotations": {ALLOW_DELETE: None}}, {}, False),
        "another annotation beside it": (ALLOWED, {"annotations": {"a": "b"}}, {}, False),
        "a release": (MANUAL, RELEASES, {}, True),
        "a label that protects nothing": (MANUAL, {"labels": {PROTECTED: "held"}}, {}, True),
        "another protection": (MANUAL, {"labels": {PROTECTED: "contested"}}, {}, False),
        "a first protection": (X, {"labels": {PROTECTED: "manual"}}, {}, False),
        "dropping a copied label": (having(X, labels={PROTECTED: "adopted"}), RELEASES, {}, False),
        "dropping a move's": (MOVED, RELEASES, {}, False),
        "a release of what was protected after its move": (
            having(MOVED, labels={PROTECTED: "manual"}),
            RELEASES,
            {},
            True,
        ),
        "consent": (X, {"annotations": {OWNER: "helm"}}, {}, True),
        "a contributor": (X, {"annotations": {CONTRIBUTORS: "helm"}}, {}, True),
        "consent in a tool's manifest": (X, {"annotations": {OWNER: "flux"}}, {"manager": "helm"}, False),
        "withdrawing a consent": (having(X, {OWNER: "helm"}), {"annotations": {OWNER: None}}, {}, False),
        "an edit beside a consent": (having(X, {OWNER: "helm"}), {"annotations": {"a": "b"}}, {}, False),
        "a weaker mode": (SHOP, {"labels": {MODE: "warn"}}, {}, True),
        "dropping a mode": (having(SHOP, labels={MODE: "enforce"}), {"labels": {MODE: None}}, {}, True),
        "enforce": (SHOP, {"labels": {MODE: "enforce"}}, {}, False),
        "another label of a Namespace": (SHOP, {"labels": {"a": "b"}}, {}, False),
        "that label on another kind": (X, {"labels": {MODE: "off"}}, {}, False),
        "allow-delete on a child": (with_parent(X), ALLOWS, {}, False),
        "on a child with a copied label": (with_parent(MANUAL), ALLOWS, {}, False),
        "on a child under a rule": (with_parent(config_map("shop", "ruled")), ALLOWS, {}, True),
        "on one under a rule on trial": (with_parent(config_map("shop", "tried")), ALLOWS, {}, False),
        "on an Event": (X | {"kind": "Event"}, ALLOWS, {}, False),
        "by an exempt user": (X, ALLOWS, {"user": "root"}, False),
        "by a controller": (X, ALLOWS, {"user": GC}, False),
        "by the guard": (X, ALLOWS, {"user": policy().own_user}, False),
    },
)
def test_the_role_is_needed_for(obj, metadata, options, expected):
    request = request_for(obj, metadata, **options)
    assert any(each.endswith("writes-closed") for each in reached(request)) == expected
    assert needs_role(policy(json.dumps(CONFIG)), action_of(request)) == expected
    with_the_role = request_for(obj, metadata, groups=[selection.LEADS], **options)
    assert not any(each.endswith("closed") for each in reached(with_the_role))


@table(
    ("changed", "expected"),
    {
        "a child that a person protected": ({"ownerReferences": [{"uid": "1"}]}, True),
        "an object that is being deleted": ({"deletionTimestamp": NOW}, False),
    },
)
def test_the_role_is_needed_for_allow_delete_on(changed, expected):
    request = request_for(MANUAL, ALLOWS, maker="kubectl-label")
    for side in ("object", "oldObject"):
        request[side]["metadata"] |= changed
    assert (reached(request), needs_role(policy(json.dumps(CONFIG)), action_of(request))) == (
        ["writes-closed"] * expected,
        expected,
    )


def test_with_very_many_exempt_users_it_is_the_guard_that_lets_one_pass():
    config = CONFIG | {"exempt": {"users": ["root", *(f"user-{each:040}" for each in range(200))]}}
    request = request_for(X, ALLOWS, config=config, user="root")
    assert reached(request, config) == ["updates", "writes-closed"]
    assert not needs_role(policy(json.dumps(config)), action_of(request))


@table(
    ("obj", "metadata", "manager", "expected"),
    {
        "an override": (X, ALLOWS, "kubectl-annotate", ["writes-closed"]),
        "a release": (MANUAL, RELEASES, "upsert-guard", ["writes-closed"]),
        "a label that it will put back": (MANUAL, RELEASES, "kubectl-label", ["updates", "writes-closed"]),
        "a mode": (SHOP, {"labels": {MODE: "off"}}, "kubectl-label", ["cluster-writes-closed"]),
        "one that it may put back": (SHOP, {"labels": {MODE: "off"}}, "", ["cluster-updates", "cluster-writes-closed"]),
        "a takeover": (X, {"labels": {"a": "b"}}, "pulumi-kubernetes-a", ["updates", "writes-closed"]),
        "one in kube-system": (config_map("kube-system", a="1"), {"labels": {"a": "b"}}, "kubectl", ["updates"]),
    },
)
def test_the_recorder_sees_no_override_that_will_be_refused(obj, metadata, manager, expected):
    assert reached(request_for(obj, metadata, manager)) == expected


@pytest.mark.parametrize("recorder", [True, False])
@pytest.mark.parametrize("label", [None, "enforce", "warn", "audit", "off"])
def test_it_holds_in_every_mode_but_off_with_no_third_filter(recorder, label):
    config, suffix = CONFIG | {"recorder": recorder}, f"-{label}" if label else ""
    request = request_for(X, ALLOWS, config=config)
    assert reached(request, config, label) == ([] if label == "off" else [f"writes{suffix}-closed"])
    unfiltered = [each | {"matchConditions": []} for each in webhooks(json.dumps(config))]
    assert len(selection.reached(unfiltered, request, {MODE: label} if label else {})) == (0 if label == "off" else 2)


@table(
    ("ref", "granted_in"),
    {
        "in a namespace": (Ref("", "ConfigMap", "shop", "x"), "shop"),
        "a Namespace": (Ref("", "Namespace", "", "shop"), "shop"),
        "another cluster-scoped kind": (Ref("", "PersistentVolume", "", "shop"), ""),
    },
)
def test_where_the_role_must_be_granted(ref, granted_in):
    right = {"group": "upsert-guard.io", "resource": "protections", "verb": "override"}
    assert right_to_override(ref) == right | {"namespace": granted_in}
