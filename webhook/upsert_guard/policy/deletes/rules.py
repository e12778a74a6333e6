"""The rules for a delete. It names no tool, so only the object and the user count."""

from upsert_guard.policy.deletes import (
    collector,
    contents,
    foreign,
    hand_made,
    held,
    pardons,
    protections,
    prunes,
    shared,
)
from upsert_guard.policy.deletes.facts import Facts, Objection, Pardon
from upsert_guard.policy.rule import Rule

Objector = Rule[Facts, Objection]

PARDONS: tuple[Rule[Facts, Pardon], ...] = (
    Rule("terminating", "the delete has begun already", pardons.terminating, ("requests.TERMINATING",)),
    Rule("controller", "it is one of Kubernetes' own controllers", pardons.controller, ("requests.is_controller",)),
    Rule("allow-delete", "the object has `allow-delete`", pardons.allow_delete, ("deletes.delete_allowed",)),
    Rule("exempt", "the user is exempt", pardons.exempt, ("requests.is_exempt",)),
    Rule("throwaway", "its namespace is a `throwaway` one", pardons.throwaway, ("deletes.is_throwaway",)),
)
PROTECTIONS: tuple[Objector, ...] = (
    Rule("own-namespace", "it is the guard's own Namespace", protections.own_namespace, ("deletes.is_home",)),
    Rule(
        "protected",
        "it has the `protected` label",
        protections.protected,
        ("deletes.is_labelled", "deletes.has_own_label"),
    ),
    Rule("protect-rule", "a `protect` rule matches it", protections.protect_rule, ("deletes.matches_a_rule",)),
)
CONTENTS = Rule("contents", "it holds protected objects, or that cannot be told", contents.judge, ("deletes.cascades",))
FOREIGN = Rule("foreign", "none of the user's tools owns it or has written it", foreign.judge, ("requests.is_bound",))
SHARED = Rule("shared", "it holds objects of other owners", shared.judge, ("deletes.cascades",))
HAND_MADE = Rule("hand-made", "it holds objects that people made", hand_made.judge, ("deletes.cascades",))
# The strictest objection is the answer, and of equally strict ones the first.
OBJECTIONS: tuple[Objector, ...] = (
    *PROTECTIONS,
    CONTENTS,
    FOREIGN,
    Rule("patched", "the pruning instance only patched it", prunes.patched, ("deletes.may_be_pruned",)),
    SHARED,
    HAND_MADE,
)
# It can refuse in any mode, so it is not among the rules that a milder objection ends.
HELD = Rule(
    "held",
    "it holds data, and another instance may be about to take it",
    held.judge,
    ("deletes.may_be_pruned", "deletes.may_be_held"),
)
# The only rule for the garbage collector's deletes.
KEPT = Rule(
    "kept", "it is protected, so it stays when its parent goes", collector.judge, ("deletes.may_outlive_its_parent",)
)
