"""Argo CD's controller crashes if `auth reconcile` of a RoleBinding fails, and then no Application syncs.

So neither of that step's requests is ever refused. Its update is let through but changed back, and the apply that
follows is refused in the open. Its delete, which makes way for another roleRef, can only be warned of.

CEL: `is_role_binding_replaced` in `filters/deletes.py`.
"""

import msgspec

from upsert_guard.policy.claims.claim import Claim
from upsert_guard.policy.messages import delete_messages, write_messages
from upsert_guard.policy.objects import BINDINGS, Delete, Ref, Write
from upsert_guard.policy.patterns import matches
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.tools.argocd import ARGOCD, SYNC_OPTIONS
from upsert_guard.policy.verdict import Decision, Edit, Outcome, Undo, Verdict

CHANGED_BACK, UNREFUSABLE = "changed-back", "unrefusable"


def is_replaced(delete: Delete) -> bool:
    """Argo CD's prunes, kubectl and Helm all name a propagation policy, and that step names only the uid."""
    return delete.ref.type in BINDINGS and delete.names_only_uid


def is_reconciled(policy: Policy, write: Write, claim: Claim) -> bool:
    """Returns whether the update can be that step, which only adds subjects, and which `Replace=true` does not run."""
    tool = claim.tool
    if tool.name != ARGOCD.name or not claim.is_unnamed or write.ref.type not in BINDINGS or write.removes_subjects:
        return False
    if any("Replace=true" in meta.get(SYNC_OPTIONS) for meta in (write.old, write.new) if meta):
        return False
    ledger = policy.ledgers(tool.name)
    application = None if ledger.problem else ledger.find(tool.unscoped(claim.claimant))
    is_a_persons = matches(tool.libraries, claim.manager) and tool not in policy.bindings.tools_of(write.user)
    return not is_a_persons and not (application and application.replaces)


def changed_back(refusal: Decision, may_change: bool) -> Verdict:
    if not may_change:
        return Verdict(_warning(refusal, UNREFUSABLE, f"{write_messages.UNREFUSABLE} {refusal.message}"))
    warning = _warning(refusal, CHANGED_BACK, f"{write_messages.CHANGED_BACK} {refusal.message}")
    return Verdict(warning, Edit(undo=Undo.BINDING))


def let_go(ref: Ref, refusal: Decision) -> Verdict:
    return Verdict(_warning(refusal, UNREFUSABLE, delete_messages.replaced_binding(ref, refusal.owner)))


def _warning(refusal: Decision, reason: str, message: str) -> Decision:
    return msgspec.structs.replace(refusal, outcome=Outcome.WARNED, reason=reason, message=message)
