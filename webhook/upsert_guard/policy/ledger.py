"""What the rules may ask of a tool's own lists of its instances and their objects. `ledgers/` has the answers."""

from collections.abc import Callable, Iterable

import msgspec

from upsert_guard.policy.ids import NOBODY, is_bare
from upsert_guard.policy.objects import Ref
from upsert_guard.policy.tools.tool import Tool

ROLLBACK = "rollback"


class Instance(msgspec.Struct):
    """One Kustomization or Application, as its own spec and status tell it."""

    id: str
    # Its name in a message. Unlike the id, no two instances have the same.
    title: str
    # The keys of its objects.
    listed: frozenset[str] = frozenset()
    # The cluster that it applies to, or empty for the one that it lives in.
    cluster: str = ""
    is_leaving: bool = False
    is_at_work: bool = False
    # It is suspended or its last attempt failed, so it may not get round to what it lists.
    is_behind: bool = False
    # Flux: where it gets its manifests, and the namespace into which it puts them all.
    source: str = ""
    target_namespace: str = ""
    # Flux's `force`, or the `Replace=true` of the sync that Argo CD is running.
    replaces: bool = False


class Ledger:
    """The instances of one tool. This base class knows none, and stands for a tool whose lists cannot be had.

    An owner id here has no installation id, since no Application states one.
    """

    @property
    def problem(self) -> str:
        """Says why the answers may be out of date, or is empty."""
        return ""

    def find(self, owner: str, kind: str = "") -> Instance | None:
        return None

    def listers(self, ref: Ref) -> Iterable[Instance]:
        return ()

    def with_dependents(self, starts: Iterable[Instance], seen: set[str]) -> Iterable[Instance]:
        """Yields these and all that depend on them, except those whose title is in `seen`, to which it adds each."""
        return ()

    def refused(self) -> list[tuple[Instance, set[str]]]:
        """Returns the instances that stand refused, each with the namespaces in which this guard has refused it."""
        return []

    def is_gone(self, owner: str, is_kept: bool, witness: str) -> bool:
        return False

    def lists(self, owner: str, ref: Ref) -> bool | None:
        return None

    def has_applied(self, owner: str, ref: Ref) -> bool:
        """Returns whether the owner's last successful run lists the object, and not just as a patch."""
        return False

    def is_removing(self, owner: str, ref: Ref) -> bool:
        """Returns whether the owner has begun an operation that deletes the object."""
        return False

    def is_rolling_back(self, owner: str) -> bool:
        return False

    def clusters_here(self, *owners: str) -> set[str]:
        """Returns the destinations that are known to be this cluster. `owners` have all written to it."""
        known = [*filter(None, map(self.find, owners)), *(each for each, places in self.refused() if places)]
        return {"", *(instance.cluster for instance in known)}

    def other_listers(self, ref: Ref, holder: Instance, clusters: set[str]) -> list[Instance]:
        staying = (each for each in self.listers(ref) if each.cluster in clusters and not each.is_leaving)
        return [each for each in staying if each.title != holder.title]


# Takes a tool's name. It may ask the API server, so a rule calls it last.
Ledgers = Callable[[str], Ledger]


def owner_is_gone(ledgers: Ledgers, tool: Tool | None, owner: str, is_kept: bool, witness: str = "") -> bool:
    """Returns whether the owner is being deleted, or is missing from a list that would have it.

    A tool may run in another cluster, so the list counts only if it has the `witness`, or with none any instance for
    this cluster. `is_kept` says that one of the owner's objects is marked to outlive it.
    """
    if tool is None or is_bare(owner):
        return False
    witness = tool.unscoped(witness) if tool.scope_of(witness) == tool.scope_of(owner) else NOBODY
    return ledgers(tool.name).is_gone(tool.unscoped(owner), is_kept, witness)


def no_ledgers(_tool: str) -> Ledger:
    return Ledger()
