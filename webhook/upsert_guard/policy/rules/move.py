"""An object may move between two instances of Flux, or of Argo CD.

The old instance prunes the object unless the new one has relabelled it, so a refusal would delete it.

Example: a file moves in Git from the Kustomization `old` to `new`, and `new` reconciles first.
CEL: `may_move`, which keeps it from failing while the guard is down.
"""

from upsert_guard.policy import marks, messages
from upsert_guard.policy.adoption import Adoption
from upsert_guard.policy.ids import is_bare, tool_of
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.settling import is_move
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    claim, ownership, ref = facts.claim, facts.ownership, facts.write.ref
    same_tool = tool_of(ownership.annotation) == claim.tool.name if ownership.annotation else bool(facts.rivals)
    if claim.tool.moves and not is_bare(claim.claimant) and same_tool and not marks.blocks_delete(ref, facts.old):
        # Only `allow-delete` lets a protected object get this far, and its protection must outlast the move's.
        label = "manual" if marks.protection(ref, facts.old) and not is_move(ref, facts.old) else "adopted"
        adoption = Adoption(claim.claimant, ownership.owner, Reason.MOVE, label)
        return Ruling(Reason.MOVE, adoption, warning=messages.moved(ref, ownership.owner, claim.claimant))
    return None
