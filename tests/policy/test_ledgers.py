"""docs/decisions.md, "Moves" and "Held prunes": the rules that ask Flux's and Argo CD's own lists."""

import msgspec

from harness.instances import (
    ARGO_USER,
    EARLIER,
    EARLIEST,
    GUARD_USER,
    JUST_NOW,
    OTHER_ROLE,
    ROLE,
    TENANT,
    A,
    B,
    C,
    Y,
    applied_by,
    argo,
    consulting,
    deleting,
    flux,
)
from harness.stories import (
    ALLOW_DELETE,
    INTENT,
    NAMESPACE,
    NOW,
    PROTECTED,
    X,
    adopted,
    adoption,
    answer,
    application,
    by,
    edit,
    kustomization,
    made,
    policy,
    release,
    table,
    written,
)
from upsert_guard.policy.deletes.facts import Contents
from upsert_guard.policy.deletes.inventory import take_stock
from upsert_guard.policy.ledger import Ledger, Listing, Refusal, listing_of
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import User, Write
from upsert_guard.policy.writes import judge_write

HELD, PASSES = "denied held", "no claim"
AT_WORK = {"is_at_work": True}


@table(
    ("pruner", "others", "refusals", "expected"),
    {
        "a sibling is refused": ({}, [flux("b", is_refused=True)], [], HELD),
        "a sibling is well": ({}, [flux("b")], [], PASSES),
        "only the pruner is refused": ({"is_refused": True}, [], [Refusal(A, JUST_NOW)], PASSES),
        "it has another source": ({}, [flux("b", "other", is_refused=True)], [], PASSES),
        "it applies to this namespace": ({}, [flux("b", is_refused=True, target_namespace="shop")], [], HELD),
        "it applies to another namespace": ({}, [flux("b", is_refused=True, target_namespace="db")], [], PASSES),
        "it applies to another cluster": ({}, [flux("b", is_refused=True, cluster="spoke")], [], PASSES),
        "it is being deleted": ({}, [flux("b", is_refused=True, is_leaving=True)], [], PASSES),
        "it waits for the pruner": ({}, [flux("b", is_refused=True, depends_on=[A])], [], PASSES),
        "it waits for one that is refused": (
            {},
            [flux("b", depends_on=[C]), flux("c", "x", is_refused=True)],
            [],
            HELD,
        ),
        "two wait for each other": ({}, [flux("b", depends_on=[C]), flux("c", depends_on=[B])], [], PASSES),
        "its status is behind": ({}, [flux("b", applied_at=EARLIER)], [Refusal(B, JUST_NOW)], HELD),
        "it is trying again": (AT_WORK, [flux("b", **AT_WORK)], [Refusal(B, EARLIER)], HELD),
        "it is trying again, and the pruner is idle": ({}, [flux("b", **AT_WORK)], [Refusal(B, EARLIER)], PASSES),
        "it now fails for another reason": ({}, [flux("b", is_behind=True)], [Refusal(B, EARLIER)], HELD),
        "it has applied since": (AT_WORK, [flux("b", applied_at=EARLIER, **AT_WORK)], [Refusal(B, EARLIEST)], PASSES),
        "only somebody's diff was refused": ({}, [flux("b", applied_at=EARLIEST)], [Refusal(B, EARLIER)], PASSES),
        "only its prune was refused": ({}, [flux("b")], [Refusal(B, JUST_NOW, is_delete=True)], PASSES),
    },
)
def test_a_prune_by_flux(pruner, others, refusals, expected):
    assert answer(deleting([applied_by("a")], consulting([flux("a", **pruner), *others], refusals))) == expected


@table(
    ("others", "refusals", "expected"),
    {
        "a refused one lists it": ([argo("b", "other", listed={X}, is_refused=True)], [], HELD),
        "a refused one does not list it": ([argo("b", listed={Y}, is_refused=True)], [], PASSES),
        "one that is well lists it": ([argo("b", listed={X})], [], PASSES),
        "it may have come by a refused one": ([argo("b", listed={X}), argo("c", is_refused=True)], [], HELD),
        "only another tenant is refused": ([argo("b", listed={X}), argo("c", "other", is_refused=True)], [], PASSES),
        "its prune was refused": ([argo("b", listed={X}, **AT_WORK)], [Refusal("argocd:b", EARLIER, True)], HELD),
        "its retry is refused in the second of its last success": (
            [argo("b", listed={X}, applied_at=EARLIER, **AT_WORK)],
            [Refusal("argocd:b", EARLIER)],
            HELD,
        ),
        "it succeeded in the second of its refusal": (
            [argo("b", listed={X}, applied_at=JUST_NOW)],
            [Refusal("argocd:b", JUST_NOW)],
            PASSES,
        ),
        "it has not synced since": ([argo("b", listed={X})], [Refusal("argocd:b", EARLIER)], HELD),
        "it has synced since": ([argo("b", listed={X}, applied_at=NOW)], [Refusal("argocd:b", JUST_NOW)], PASSES),
    },
)
def test_a_prune_by_argo_cd(others, refusals, expected):
    for installation in (None, "eu"):
        story = [by("argocd-controller", application("a", installation))]
        assert answer(deleting(story, consulting([argo("a"), *others], refusals), ARGO_USER)) == expected


@table(
    ("pruner", "options", "config", "expected"),
    {
        "by the account that it names": ({"account": TENANT}, {"user": TENANT}, "", HELD),
        "by another account": ({"account": TENANT, **AT_WORK}, {"user": f"{TENANT}-2"}, "", PASSES),
        "by a default account, while it is at work": (AT_WORK, {"user": TENANT}, "", HELD),
        "by an account, while it is idle": ({}, {"user": TENANT}, "", PASSES),
        "by a person": (AT_WORK, {"user": "admin"}, "", PASSES),
        "in warn mode, since the refusal was real": ({}, {"mode": "warn"}, "", HELD),
        "with the guard off": ({}, {"mode": "off"}, "", PASSES),
        "with holds turned off": ({}, {}, "moves: {holdPrunes: false}", PASSES),
    },
)
def test_whose_delete_is_held(pruner, options, config, expected):
    rules = consulting([flux("a", **pruner), flux("b", is_refused=True)], config=config)
    assert answer(deleting([applied_by("a")], rules, **options)) == expected


def test_a_hold_names_the_instance_labels_the_object_and_can_be_overridden():
    instances, story = [flux("a"), flux("mend-me", is_refused=True)], [applied_by("a")]
    verdict = deleting(story, consulting(instances))
    assert ("moving to mend-me" in verdict.decision.message, written(verdict)) == (True, "protected=held")
    assert written(deleting(story, consulting(instances), dry_run=True)) == ""
    assert written(deleting(story, consulting(instances, config="recorder: false"))) == ""
    assert not deleting([*story, edit("kubectl-annotate", {ALLOW_DELETE: "why"})], consulting(instances)).denied
    assert answer(deleting([*story, edit("upsert-guard", {PROTECTED: "held"})], consulting(instances[:1]))) == PASSES


@table(
    ("refusals", "expected"),
    {
        "nobody was refused": ([], "warned unchecked"),
        "another was refused lately": ([Refusal(B, EARLIER)], HELD),
        "another was refused long ago": ([Refusal(B, EARLIEST)], "warned unchecked"),
    },
)
def test_a_prune_while_the_lists_cannot_be_read(refusals, expected):
    assert answer(deleting([applied_by("a")], consulting([], refusals, problem="no answer"))) == expected


@table(
    ("ref", "theirs", "expected"),
    {
        "is handed over": (X, Y, (HELD, adoption("argocd:a", "argocd:b", "move") + " tracking-id=b:/ConfigMap:shop/x")),
        "waits, if the other's object can be handed over": (ROLE, Y, (HELD, "")),
        "goes, if neither can": (ROLE, OTHER_ROLE, (PASSES, "")),
    },
)
def test_an_object_in_a_circle_of_held_prunes(ref, theirs, expected):
    pair = [argo("a", listed={theirs}, pruning={ref}), argo("b", listed={ref}, pruning={theirs}, is_refused=True)]
    verdict = deleting([by("argocd-controller", application("a"))], consulting(pair), ARGO_USER, ref)
    assert (answer(verdict), written(verdict)) == expected


def moved(how="move", label="adopted", ref=X):
    """From `a` to `b`."""
    return [applied_by("b"), by("", adopted(B, A, how, label, ref))]


BOTH, A_WEEK_LATER = [flux("a", listed={X}), flux("b", listed={X})], "2026-06-08T00:00:00Z"


@table(
    ("story", "instances", "now", "expected"),
    {
        "the former owner lists it": (moved(), BOTH, A_WEEK_LATER, "denied adopted"),
        "it has dropped it": (moved(), [flux("a"), flux("b")], NOW, PASSES),
        "it is gone": (moved(), [flux("b")], NOW, PASSES),
        "it is being deleted": (moved(), [flux("a", listed={X}, is_leaving=True), flux("b")], NOW, PASSES),
        "a fight is over": (moved("fight", "contested"), [flux("a"), flux("b")], NOW, PASSES),
        "no list is found": (moved(), [], NOW, "denied adopted"),
        "only a hub's other instances are found": (moved(), [flux("c", cluster="spoke")], NOW, "denied adopted"),
        "no list is found, a week later": (moved(), [], A_WEEK_LATER, PASSES),
        "it was protected by hand": (moved(label="manual"), [flux("b")], NOW, "denied manual"),
        "another tool was refused it": (
            [*moved(), edit("upsert-guard", {PROTECTED: "contested"})],
            [flux("b")],
            NOW,
            "denied contested",
        ),
    },
)
def test_the_delete_of_a_moved_object(story, instances, now, expected):
    assert answer(deleting(story, consulting(instances), now=now)) == expected


def test_a_namespace_is_protected_while_any_other_instance_lists_it():
    rules = consulting([flux("a"), flux("b"), flux("third", listed={NAMESPACE})])
    assert "also listed by third" in deleting(moved(ref=NAMESPACE), rules, ref=NAMESPACE).decision.message


FIGHT = moved("fight", "contested")


@table(
    ("story", "write", "instances", "ref", "expected"),
    {
        "back, while both list it": (moved(), applied_by("a"), BOTH, X, "warned contested"),
        "back, once the holder has dropped it": (moved(), applied_by("a"), [BOTH[0], flux("b")], X, "warned move"),
        "on to a third": (moved(), applied_by("c"), BOTH, X, "warned move"),
        "on to a third, with no list found": (moved(), applied_by("c"), [], X, "denied foreign"),
        "in a fight": (FIGHT, applied_by("a"), BOTH, X, "denied foreign"),
        "in a fight, from a holder that fails": (
            FIGHT,
            applied_by("a"),
            [BOTH[0], msgspec.structs.replace(BOTH[1], is_behind=True)],
            X,
            "warned move",
        ),
        "a Namespace, back": (moved(ref=NAMESPACE), applied_by("a"), [], NAMESPACE, "allowed shared"),
        "a Namespace that was fought over": (
            moved("fight", "contested", NAMESPACE),
            applied_by("a"),
            [],
            NAMESPACE,
            "allowed shared",
        ),
        "an adopted Namespace": (moved("consent", ref=NAMESPACE), applied_by("a"), [], NAMESPACE, "denied foreign"),
    },
)
def test_a_moved_object_changes_hands(story, write, instances, ref, expected):
    action = Write(ref, User("ci"), write[0], made(*story), made(*story, write))
    assert answer(judge_write(consulting(instances), action, Mode.ENFORCE, NOW, str)) == expected


def test_a_move_is_not_the_protection_that_a_refusal_of_helm_needs():
    action = Write(X, User("ci"), "helm", made(*moved()), made(*moved(), by("helm", release("web"))))
    assert judge_write(consulting(BOTH), action, Mode.ENFORCE, NOW, str).unless_contested


@table(
    ("instances", "expected"),
    {
        "is there": ([flux("a"), flux("b")], "warned shared"),
        "is gone": ([flux("a")], "allowed empty"),
        "is being deleted": ([flux("a"), flux("b", is_leaving=True)], "allowed empty"),
        "cannot be found, nor any other": ([], "warned shared"),
    },
)
def test_a_namespace_holds_objects_of_an_instance_that(instances, expected):
    verdict = deleting([applied_by("a")], consulting(instances), ref=NAMESPACE, inside=Contents(owned={X: B}))
    assert answer(verdict) == expected


PATCH = by("kustomize-controller", kustomization("a") | {INTENT: "patch"})


@table(
    ("story", "options", "expected"),
    {
        "it only patched it": ([edit("kubectl-create"), PATCH], {}, "denied patched"),
        "it only patched it, as a tenant": ([edit("kubectl-create"), PATCH], {"user": TENANT}, "denied patched"),
        "a person deletes it": ([edit("kubectl-create"), PATCH], {"user": "admin"}, PASSES),
        "its patch made the object": ([PATCH, by("", {"upsert-guard.io/owner": A})], {}, PASSES),
        "it was only let adopt it": ([edit("kubectl-create")], {"follows_dry_run": True}, "denied forced"),
    },
)
def test_flux_deletes_anothers_object(story, options, expected):
    assert answer(deleting(story, consulting([flux("a", account=TENANT)]), **options)) == expected


@table(
    ("by_whom", "now", "mode", "expected"),
    {
        "the guard, a moment ago": (GUARD_USER, NOW, "enforce", HELD),
        "the guard, in a namespace that only warns": (GUARD_USER, NOW, "warn", HELD),
        "the guard, a minute ago": (GUARD_USER, "2026-06-01T00:01:00Z", "enforce", PASSES),
        "the instance itself": (ARGO_USER, NOW, "enforce", PASSES),
    },
)
def test_a_prune_is_repeated_after_the_object_was_handed_over_by(by_whom, now, mode, expected):
    move = {key: value.replace("admin", by_whom) for key, value in adopted("argocd:b", "argocd:a", "move").items()}
    story = [by("argocd-controller", application("b")), by("", move)]
    rules = consulting([argo("a", pruning={X}), argo("b", listed={X})])
    assert answer(deleting(story, rules, ARGO_USER, mode=mode, now=now)) == expected


@table(
    ("pruner", "other", "expected"),
    {"both apply to a spoke": ("spoke", "spoke", HELD), "only the pruner does": ("spoke", "", PASSES)},
)
def test_instances_are_siblings_only_in_one_cluster(pruner, other, expected):
    rules = consulting([flux("a", cluster=pruner), flux("b", cluster=other, is_refused=True)])
    assert answer(deleting([applied_by("a")], rules)) == expected


def test_a_refused_sibling_is_found_behind_those_that_do_not_count():
    others = [flux("b", "other"), flux("c", depends_on=[A]), flux("d", is_refused=True)]
    assert answer(deleting([applied_by("a")], consulting([flux("a"), *others]))) == HELD


def test_with_the_lists_out_of_reach_the_pruners_own_refusal_holds_nothing():
    rules = consulting([], [Refusal(A, JUST_NOW)], "no answer")
    assert answer(deleting([applied_by("a")], rules)) == "warned unchecked"


@table(
    ("pruning", "theirs", "expected"),
    {
        "each waits for the other": ({X}, {Y}, True),
        "the other waits for nothing": ({X}, (), False),
        "it is no prune": ((), {Y}, False),
    },
)
def test_an_object_that_its_former_owner_lists_is_handed_back_only_in_a_circle(pruning, theirs, expected):
    pair = [argo("a", listed={Y}, pruning=pruning), argo("b", listed={X}, pruning=theirs)]
    story = [by("argocd-controller", application("a")), by("", adopted("argocd:a", "argocd:b", "move"))]
    verdict = deleting(story, consulting(pair), ARGO_USER)
    assert (answer(verdict), "owner=argocd:b" in written(verdict)) == ("denied adopted", expected)


@table(
    ("owner", "expected"),
    {
        "it has it": ("argocd:eu/a", Listing.LISTED),
        "it has not": ("argocd:b", Listing.DROPPED),
        "there is no such instance": ("argocd:c", Listing.GONE),
        "the id names none": ("argocd", Listing.UNKNOWN),
        "it is no tool": ("none", Listing.UNKNOWN),
    },
)
def test_what_an_owners_list_says(owner, expected):
    rules = consulting([argo("a", listed={X}), argo("b")])
    assert listing_of(rules.ledgers, rules.tools.of(owner), owner, X, made()) is expected


class GoneIfKept(Ledger):
    """As Helm's, where the records may be stored elsewhere: only an object that was kept shows an uninstall."""

    def is_gone(self, owner, is_kept=False):
        return is_kept


@table(
    ("annotations", "is_gone"),
    {"was kept": ({"helm.sh/resource-policy": "keep"}, True), "was not": ({}, False)},
)
def test_a_release_with_no_record_is_gone_only_if_its_object(annotations, is_gone):
    rules, inside = policy().consulting(lambda _: GoneIfKept()), Contents()
    old = made(helm := by("helm", release("web") | annotations))
    assert (listing_of(rules.ledgers, rules.tools.of("helm"), "helm:shop/web", X, old) is Listing.GONE) == is_gone
    takeover = Write(X, User("ci"), "Terraform", old, made(helm, by("Terraform")))
    assert judge_write(rules, takeover, Mode.ENFORCE, NOW, str).decision.owner_is_gone == is_gone
    take_stock(rules, X, old, NOW, inside)
    verdict = deleting([edit("kubectl-create")], rules, "admin", NAMESPACE, inside=inside)
    assert answer(verdict) == ("allowed empty" if is_gone else "warned shared")
