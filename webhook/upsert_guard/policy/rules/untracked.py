"""An object that was made with only a name, before the guard came, may be the claimant's own. Nothing can tell.

Example: Pulumi made a bare Namespace last year, and now adds a label. It passes, and is protected in case it was not.
CEL: none. The request is sent.
"""

from upsert_guard.policy import marks, messages
from upsert_guard.policy.adoption import Adoption
from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.objects import BEFORE_FIRST_APPLY
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    ref, old, claim = facts.write.ref, facts.old, facts.claim
    # A marker tool would have left its marker, and Kubernetes itself makes children and default ServiceAccounts.
    may_have_made_it = not claim.tool.by_marker and not old.owner_references and not ref.is_default_account
    unknown = facts.ownership.owner == NOBODY and not marks.protection(ref, old)
    if may_have_made_it and unknown and _creator_went_unrecorded(facts):
        adoption = Adoption(claim.claimant, NOBODY, Reason.UNTRACKED)
        return Ruling(Reason.UNTRACKED, adoption, warning=messages.untracked(ref, claim.claimant))
    return None


def _creator_went_unrecorded(facts: Facts) -> bool:
    if not facts.is_recorded:
        # Then nothing remembers a creator whose last field a hand edit has taken, either.
        return all(each.manager in (BEFORE_FIRST_APPLY, *marks.HAND_EDITORS) for each in facts.old.entries)
    if not facts.old.untracked:
        return False
    installed, created = facts.installed_at(), facts.old.creation_timestamp
    return installed is not None and created is not None and created <= installed
