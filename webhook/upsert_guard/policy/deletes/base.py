"""What a rule for deletes is given, and what it answers."""

from collections.abc import Callable

import msgspec

from upsert_guard.policy.objects import Delete, Ref
from upsert_guard.policy.scope import Policy


class Contents(msgspec.Struct):
    """What deleting a Namespace or a CRD would take with it."""

    protected: list[Ref] = []
    # What could not be checked, and why.
    gaps: list[str] = []


class Facts(msgspec.Struct):
    """The delete of a protected object, or of a Namespace or CRD."""

    policy: Policy
    delete: Delete
    owner: str
    # `adopted`, `contested`, `manual`, or empty.
    protection: str
    # This one asks the API server.
    contents: Callable[[], Contents]


class Ruling(msgspec.Struct):
    reason: str
    # Why the delete is refused. Without it, the delete passes.
    objection: str = ""
    # Kubernetes is only finishing its own work, which is worth a log line only for a protected object.
    routine: bool = False
