"""What a Helm upgrade, rollback or uninstall would delete. Its record tells that before anything is touched."""

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.deletes.facts import Objection
from upsert_guard.policy.helm_records import REVISION
from upsert_guard.policy.ids import tool_of
from upsert_guard.policy.marks import Mode, strictness
from upsert_guard.policy.messages import release_messages
from upsert_guard.policy.objects import Meta, Ref, User
from upsert_guard.policy.rule import Rule
from upsert_guard.policy.scope import Policy, mode_of
from upsert_guard.policy.standing import standing_of
from upsert_guard.policy.verdict import BREACH, Decision, Family, Outcome


class Removal(msgspec.Struct):
    ref: Ref
    live: Meta
    # That of its namespace.
    mode: Mode
    # What the rules for deletes object, if anything.
    decision: Decision | None = None
    # Whether Helm's own delete, which names no release, will be refused.
    is_stopped: bool = False

    @property
    def needs_a_label(self) -> bool:
        """Returns whether Helm may not delete it, and only a label could now keep Helm from it."""
        return self.decision is not None and self.decision.outcome is Outcome.DENIED and not self.is_stopped


class Upgrade(msgspec.Struct):
    policy: Policy
    release: str
    user: User
    # The record that it starts from.
    former_ref: Ref
    former: Meta
    # The new record's `allow-delete` label.
    leave: str
    charts: tuple[str, str]
    # Whether the new revision has none of the former one's lasting objects.
    keeps_nothing: bool
    removals: list[Removal]


def _sweeps(upgrade: Upgrade) -> Objection | None:
    """`helm upgrade --install main` is run with the wrong chart, or with values that turn everything off."""
    policy, (before, after) = upgrade.policy, upgrade.charts
    if not upgrade.keeps_nothing and (before == after or not before or not after):
        return None
    modes = {
        each.ref: min(mode_of(each.ref, each.live, each.mode), policy.sweeping, key=strictness)
        for each in upgrade.removals
        if not standing_of(policy, each.ref, each.live, None).is_expendable
    }
    if (mode := max(modes.values(), key=strictness, default=Mode.OFF)) is Mode.OFF:
        return None
    revision = upgrade.former.get(REVISION)
    message = release_messages.sweeping(upgrade.release, upgrade.charts, upgrade.former_ref, revision, list(modes))
    return Objection(Family.SWEEPING, "sweeping", mode, message)


SWEEPING = Rule("sweeping", "the upgrade deletes the whole release, or comes from another chart", _sweeps)


def judge_upgrade(upgrade: Upgrade) -> Decision | None:
    if not (objection := SWEEPING.judge(upgrade)):
        return None
    release, policy = upgrade.release, upgrade.policy
    decision = Decision(objection.rule, Outcome.ALLOWED, "exempt", tool_of(release), release, rule_id=SWEEPING.id)
    # Helm copies a record's labels to the next one, so a value counts only in the revision that brings it.
    is_new = upgrade.leave not in ("", upgrade.former.values("labels").get(marks.ALLOW_DELETE.name))
    if is_new or marks.delete_allowed(upgrade.former):
        decision.reason = "allow-delete"
    elif not policy.exempts(upgrade.user):
        around = max((each.mode for each in upgrade.removals), key=strictness)
        decision.outcome, decision.reason = BREACH[objection.mode], objection.reason
        decision.message = objection.as_told(policy, around)
    return decision
