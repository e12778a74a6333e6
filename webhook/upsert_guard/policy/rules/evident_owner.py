"""With no annotation, the owner is whom the marker or managedFields show.

Example: an object has Helm's annotations for the release `web`, set by hand, and that release now applies it.
CEL: none. The request is sent.
"""

from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    ownership, claim = facts.ownership, facts.claim
    # As when Crossplane turns to server-side apply: until then, only the tool was known and not the instance.
    shows_its_instance = ownership.held_by(claim.tool.name) and facts.is_first_instance
    if not ownership.annotation and (ownership.owner == claim.claimant or shows_its_instance):
        return Ruling(Reason.OWNER)
    return None
