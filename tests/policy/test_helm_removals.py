"""What a Helm upgrade would delete: `sweeping`, and when an uninstall needs a label to be stopped."""

from harness.stories import ALLOW_DELETE, X, by, edit, made, policy, release, table
from upsert_guard.policy.helm_removals import Removal, Upgrade, judge_upgrade
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Meta, Ref, User
from upsert_guard.policy.verdict import Decision, Family, Outcome

HELM, PROFILE = by("helm", release("web")), "profile: production\n"
RECORD = Ref("", "Secret", "shop", "sh.helm.release.v1.web.v3")


def upgrading(config=PROFILE, charts="ab", keeps_nothing=False, modes=("enforce",), story=(HELM,), leave="", **former):
    removals = [
        Removal(Ref("", "ConfigMap", "shop", "x" * size), made(*story), Mode(mode))
        for size, mode in enumerate(modes, 1)
    ]
    record = Meta(RECORD.name, **former | {"labels": {"version": "3"} | former.get("labels", {})})
    return judge_upgrade(
        Upgrade(
            policy(config), "helm:shop/web", User("ci"), RECORD, record, leave, tuple(charts), keeps_nothing, removals
        )
    )


@table(
    ("given", "expected"),
    {
        "another chart deletes an object": ({}, "denied sweeping"),
        "another chart deletes nothing": ({"modes": ()}, None),
        "the same chart deletes some": ({"charts": "aa"}, None),
        "the same chart deletes all": ({"charts": "aa", "keeps_nothing": True}, "denied sweeping"),
        "the former chart has no name": ({"charts": ("", "b")}, None),
        "the new one has none": ({"charts": ("a", "")}, None),
        "with no profile": ({"config": ""}, "warned sweeping"),
        "turned off": ({"config": PROFILE + "deletes: {sweeping: off}"}, None),
        "in a namespace that only audits": ({"modes": ["audit"]}, "audited sweeping"),
        "the strictest namespace counts": ({"modes": ["off", "enforce", "warn"]}, "denied sweeping"),
        "in a throwaway namespace": ({"config": PROFILE + "throwaway: [shop]"}, None),
        "the object has allow-delete": ({"story": [HELM, edit("a", {ALLOW_DELETE: "yes"})]}, None),
        "the revision brings the label": ({"leave": "a"}, "allowed allow-delete"),
        "it only carries it along": ({"leave": "a", "labels": {ALLOW_DELETE: "a"}}, "denied sweeping"),
        "it brings a new word": ({"leave": "b", "labels": {ALLOW_DELETE: "a"}}, "allowed allow-delete"),
        "it drops the label": ({"labels": {ALLOW_DELETE: "a"}}, "denied sweeping"),
        "the former record has the annotation": ({"annotations": {ALLOW_DELETE: "a"}}, "allowed allow-delete"),
        "an exempt user": ({"config": PROFILE + "exempt: {users: [ci]}"}, "allowed exempt"),
    },
)
def test_sweeping(given, expected):
    decision = upgrading(**given)
    assert (decision and f"{decision.outcome} {decision.reason}") == expected


def test_the_whole_decision():
    message = (
        "An upgrade of helm:shop/web would turn it from the chart a into b. Check the release's name, the chart and "
        "the values. If you mean it, add `--labels upsert-guard.io/allow-delete=after-3`, or first run `upsert-guard "
        f"allow-delete secret/{RECORD.name} -n shop --reason 'your reason'`. It would delete ConfigMap shop/x."
    )
    fields = Family.SWEEPING, Outcome.DENIED, "sweeping", "helm", "helm:shop/web", "", message, "sweeping"
    assert upgrading() == Decision(*fields)
    assert upgrading("", modes=["warn"]).message.startswith("Let through in warn mode, but")
    assert upgrading("", modes=["warn", "enforce"]).message.startswith("Let through in warn mode (deletes.sweeping)")
    assert upgrading("", "aa", True).message.startswith(
        "Let through in warn mode (deletes.sweeping), but enforce mode would refuse this: "
        "An upgrade of helm:shop/web would delete all of its objects."
    )


@table(
    ("outcome", "owner", "is_stopped", "expected"),
    {
        "another's, which Helm could delete": ("denied", "helm:shop/other", False, True),
        "another's, which it could not": ("denied", "helm:shop/other", True, False),
        "only warned of": ("warned", "helm:shop/other", False, False),
        "made by hand": ("denied", "none", False, True),
        "no rule objects": (None, "", False, False),
    },
)
def test_an_object_needs_a_label(outcome, owner, is_stopped, expected):
    decision = outcome and Decision(Family.FOREIGN, Outcome(outcome), "foreign", "helm", owner)
    assert Removal(X, made(HELM), Mode.ENFORCE, decision, is_stopped).needs_a_label == expected
