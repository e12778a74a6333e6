"""Seeded random sequences of tools' steps and hand edits, on the real API server."""

import os
import random

import msgspec
import pytest

from harness.api import collection
from harness.objects import (
    ADOPT_FROM,
    ALLOW_DELETE,
    CONTRIBUTORS,
    INTENT,
    OWNER,
    PROTECTED,
    config_map,
    having,
    marks,
)
from harness.process import eventually
from harness.replay import Argo, Crossplane, Flux, Plain, Pulumi, name_only, velero_restore
from harness.spy import spy
from upsert_guard.admission import review
from upsert_guard.config.compile import build_policy
from upsert_guard.config.load import load
from upsert_guard.filters.conditions import Filters
from upsert_guard.policy.deletes import judge_delete
from upsert_guard.policy.deletes.base import Contents
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Delete
from upsert_guard.policy.writes import judge_write

SEEDS = range(int(os.environ.get("SEEDS", "80")))
STEPS = 20


def every_tool(api):
    by_name = [("Terraform", "terraform"), ("Terraform-b", "terraform:b"), ("deployer-a", "deployer:a")]
    return [
        *(kind(api, name) for kind in (Pulumi, Flux, Argo, Crossplane, Plain.helm) for name in "ab"),
        Argo(api, "c", by_label=True),
        *(Plain(api, manager, owner) for manager, owner in by_name),
    ]


def manifest(dice, base):
    data = {key: str(dice.randrange(2)) for key in dice.sample("xyz", dice.randrange(3))}
    labels = {"team": str(dice.randrange(2))} if dice.random() < 0.3 else None
    return having(base | {"data": data} if data else base, labels=labels)


def hand_edit(dice, api, base):
    return dice.choice(
        [
            lambda: api.patch(base, {"data": dict.fromkeys("xyz", "edited")}, "kubectl-edit"),
            lambda: api.label(base, {"team": "edited"}),
            lambda: api.replace(manifest(dice, base)),
            lambda: api.apply(manifest(dice, base), "kubectl", force=True),
            lambda: api.patch(base, manifest(dice, base), "kubectl-client-side-apply"),
            lambda: api.apply(manifest(dice, base), "an-operator", force=True),
        ]
    )()


def any_step(dice, api, base, tools):
    tool, other = dice.choice(tools), dice.choice(tools)
    owner = dice.choice([other.id, other.id.partition(":")[0]])
    asks = dice.choice([None] * 5 + [{INTENT: "patch"}, {ADOPT_FROM: dice.choice(["none", other.id])}, {OWNER: owner}])
    steps = [lambda: tool.sync(having(manifest(dice, base), asks))] * 8 + [lambda: hand_edit(dice, api, base)] * 3
    steps += [
        lambda: api.apply(name_only(base), tool.manager),
        lambda: api.apply(manifest(dice, base), tool.manager, force=True, dry=True),
        lambda: api.annotate(base, {OWNER: owner}),
        lambda: api.annotate(base, {dice.choice([OWNER, CONTRIBUTORS]): dice.choice([owner, None])}),
        lambda: api.label(base, {PROTECTED: dice.choice(["manual", None])}),
        lambda: api.label(base, {PROTECTED: None}, "upsert-guard"),
        lambda: api.delete(base),
        lambda: api.send("DELETE", collection(base), fieldSelector=f"metadata.name={base['metadata']['name']}"),
    ]
    step = dice.choice(steps)
    return step(), step is steps[-3]


def test_a_sole_owner_is_never_refused(api, ns):
    for seed in SEEDS:
        dice, base = random.Random(seed), config_map(ns, f"seed-{seed}")
        tool = dice.choice(every_tool(api))
        create = dice.choice(
            [tool.sync, getattr(tool, "post", tool.sync), getattr(tool, "sync_client_side", tool.sync)]
        )
        create(manifest(dice, base)).must()
        for step in range(STEPS // 2):
            if (roll := dice.random()) < 0.4:
                hand_edit(dice, api, base).must()
            elif roll < 0.5:
                backup = api.get(base)
                api.delete(base).must()
                velero_restore(api, backup).must()
            else:
                reply = tool.sync(manifest(dice, base))
                assert (reply.ok, reply.warnings) == (True, ""), (seed, step, tool.id, reply.message)
        assert api.delete(base).ok, (seed, tool.id)


@pytest.fixture
def watched(guard, ns):
    policy = build_policy(load(str(guard.config), {}))
    filters, everything = Filters(policy), ["CREATE", "UPDATE", "DELETE"]
    conditions = {
        "all": (everything, "true"),
        "create": (["CREATE"], filters.creates()),
        "update": (["UPDATE"], filters.updates()),
        "delete": (["DELETE"], filters.deletes(cluster_scoped=False)),
        "closed": (["UPDATE"], filters.closed_updates()),
    }
    with spy(guard.plane, ns, conditions) as seen:
        eventually(lambda: guard.plane.api.create(config_map(ns), dry=True).ok and seen)
        yield policy, seen


def describe(seed, step, verdict, action):
    return f"seed {seed}, step {step}: {verdict}\n{msgspec.json.encode(action).decode()}"


def requests_in(seen):
    """Each request that the spy saw, with the filters that let it through."""
    found = []
    for name, body in seen:
        if name == "all":
            found.append((review.decode(body).action, set()))
        else:
            found[-1][1].add(name)
    seen.clear()
    return found


def test_protection_holds_and_the_filter_hides_nothing(api, ns, watched):
    policy, seen = watched
    eventually(lambda: api.exists(config_map(ns, "kube-root-ca.crt")))
    tally = dict.fromkeys(("requests", "hidden", "refused", "recorded", "deletes blocked"), 0)
    for seed in SEEDS:
        dice, base = random.Random(seed), config_map(ns, f"seed-{seed}")
        tools = dice.sample(every_tool(api), 3) if seed % 2 else every_tool(api)[seed % 10 :][:3]
        for step in range(STEPS):
            before = api.get(base) if api.exists(base) else None
            seen.clear()
            reply, released = any_step(dice, api, base, tools)
            if before and "protected" in marks(before):
                after = api.get(base)
                assert after["metadata"]["uid"] == before["metadata"]["uid"], (seed, step)
                assert released or "protected" in marks(after), (seed, step)
                tally["deletes blocked"] += "is protected from deletion:" in reply.message

            for action, filters in requests_in(seen):
                if isinstance(action, Delete):
                    verdict = judge_delete(policy, action, Mode.ENFORCE, Contents)
                else:
                    verdict = judge_write(policy, action, Mode.ENFORCE, "", lambda: None)
                matters = verdict.denied or verdict.edit or verdict.warnings or verdict.changes
                assert not matters or filters - {"closed"}, describe(seed, step, verdict, action)
                # With the guard down, a fold may pass: the apply that follows it is then the one to fail.
                if verdict.denied and getattr(action, "manager", "") and verdict.decision.tool != "helm":
                    assert "closed" in filters, describe(seed, step, verdict, action)
                for name, counts in (
                    ("requests", 1),
                    ("hidden", not filters),
                    ("refused", verdict.denied),
                    ("recorded", verdict.edit),
                ):
                    tally[name] += bool(counts)
        if api.exists(base):
            api.annotate(base, {ALLOW_DELETE: "the end"}).must()
            assert api.delete(base).ok, seed
    print(tally)
    assert min(tally.values()) > 10
