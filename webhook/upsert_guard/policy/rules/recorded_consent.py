"""The adopter that the object's record names may apply it.

Example: after `upsert-guard adopt --owner pulumi`, the first Pulumi resource to apply the object becomes its owner.
CEL: `named_owner`, once the owner is exact.
"""

import msgspec

from upsert_guard.policy import marks
from upsert_guard.policy.ids import is_bare
from upsert_guard.policy.rules.base import Facts, Ruling
from upsert_guard.policy.verdict import Reason


def judge(facts: Facts) -> Ruling | None:
    record, owner = facts.ownership.record, facts.ownership.owner
    if not (record and record.to == owner and facts.is_named):
        return None
    # `owner: terraform` welcomes any workspace, but only the first that applies.
    stays_bare = facts.claim.tool.rejects_annotations or not facts.is_recorded
    if is_bare(owner) and stays_bare and set(facts.rivals) - {record.source}:
        return None
    if facts.exact_owner == owner:
        return Ruling(Reason.CONSENT)
    exact = msgspec.structs.replace(record, to=facts.exact_owner)
    return Ruling(Reason.CONSENT, owner_marks={marks.OWNER: exact.to, marks.RECORD: exact.encode()})
