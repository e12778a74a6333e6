"""Every registered rule, in the order in which they are asked."""

from typing import Any

from upsert_guard.policy.claims.rules import RULES
from upsert_guard.policy.deletes import indirect
from upsert_guard.policy.deletes.rules import HELD, KEPT, OBJECTIONS, PARDONS
from upsert_guard.policy.helm_removals import SWEEPING
from upsert_guard.policy.rule import Rule

ALL_RULES: tuple[Rule[Any, Any], ...] = (*RULES, *PARDONS, *OBJECTIONS, HELD, KEPT, *indirect.RULES, SWEEPING)
SUMMARIES = {rule.id: rule.summary for rule in ALL_RULES}
