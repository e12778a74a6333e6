"""What lets a delete pass, whatever else is true."""

from upsert_guard.policy.deletes import collector, held
from upsert_guard.policy.deletes.facts import Facts, Pardon
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import CONTAINERS
from upsert_guard.policy.scope import is_controller


def terminating(facts: Facts) -> Pardon | None:
    """An object waits for its finalizer, and a tool repeats the delete."""
    if facts.old.deletion_timestamp:
        return Pardon("terminating", routine=True)
    return None


def controller(facts: Facts) -> Pardon | None:
    """Refusing Kubernetes' own controllers would leave a cascade stuck half-way. `collector.py` is the exception."""
    if is_controller(facts.user) and not _may_outlive_its_parent(facts):
        return Pardon("controller", routine=True)
    return None


def _may_outlive_its_parent(facts: Facts) -> bool:
    policy, ref = facts.policy, facts.ref
    if not collector.is_collector(facts.user, facts.old) or policy.is_home(ref):
        return False
    may_hold_some = ref.type in CONTAINERS and policy.cascades
    is_kept = may_hold_some or collector.kept_in(policy, facts.standing) is not Mode.OFF
    return is_kept and not collector.is_namespace_going(policy.look_up, ref)


def allow_delete(facts: Facts) -> Pardon | None:
    if facts.standing.is_overridden:
        return Pardon("allow-delete")
    return None


def throwaway(facts: Facts) -> Pardon | None:
    """A preview environment is torn down with all that is in it. A prune that the guard holds is no teardown."""
    if facts.standing.is_expendable and not (facts.ref.namespace and held.judge(facts)):
        return Pardon("throwaway")
    return None


def exempt(facts: Facts) -> Pardon | None:
    if facts.policy.exempts(facts.user):
        return Pardon("exempt")
    return None
