"""CEL for who sends a request, and for what kind of object."""

from upsert_guard.filters import cel
from upsert_guard.filters.cel import OLD, any_of, negate, quote
from upsert_guard.policy import scope
from upsert_guard.policy.objects import NAMESPACE
from upsert_guard.policy.scope import Policy

_USER = "request.userInfo.?username.orValue('')"
NAME = f"{OLD}.?name.orValue('')"
IS_NAMESPACE = cel.is_kind([NAMESPACE])
TERMINATING = f"has({OLD}.deletionTimestamp)"
JUDGED_KIND = negate(cel.is_kind(scope.UNJUDGED_KINDS))


def is_controller(*other_users: str) -> str:
    # One string is quicker to plan than a list of forty.
    accounts = f"{quote(' '.join(scope.CONTROLLER_ACCOUNTS))}.split(' ')"
    known = any_of(
        f"u in {cel.listing([*scope.CONTROL_PLANE_USERS, *other_users])}",
        f"u.startsWith({quote(scope.NODE_PREFIX)})",
        f"u.startsWith({quote(scope.CONTROLLER_PREFIX)}) && u.substring({len(scope.CONTROLLER_PREFIX)}) in {accounts}",
    )
    return cel.let("u", _USER, known)


def is_exempt(policy: Policy) -> str:
    """Only closed webhooks ask. A user with too many groups to tell goes to the open one, and is judged there."""
    return any_of(
        cel.any_may_fit(f"[{_USER}]", policy.exempt_users),
        cel.any_may_fit("request.userInfo.?groups.orValue([])", policy.exempt_groups),
    )
