"""One tool's instances in memory, by object and by instance, so that no answer takes longer in a larger cluster."""

import threading
from collections.abc import Callable, Iterable, Iterator

from upsert_guard.ledgers.refusals import Refusal
from upsert_guard.ledgers.status import Indexed
from upsert_guard.policy.ledger import Instance, Ledger
from upsert_guard.policy.objects import Ref


class _Titles(dict[str, tuple[str, ...]]):
    """The titles of some instances under each key. Most keys have one, and a tuple takes far less room than a set."""

    def move(self, title: str, before: Iterable[str], after: Iterable[str]) -> None:
        old, new = frozenset(before), frozenset(after)
        for key in new - old:
            self[key] = (*self.get(key, ()), title)
        for key in old - new:
            if rest := tuple(each for each in self[key] if each != title):
                self[key] = rest
            else:
                del self[key]


class Index(Ledger):
    """Watches write to it while requests read it. A write replaces whole values, so a read needs no lock."""

    def __init__(self, lists_ahead: bool, refusals: Callable[[], Iterable[Refusal]] = tuple) -> None:
        self.lists_ahead, self.refusals = lists_ahead, refusals
        self._instances: dict[str, Indexed] = {}
        self._by_id, self._by_object, self._by_dependency = _Titles(), _Titles(), _Titles()
        self._showing_refusal: set[str] = set()
        self._writing = threading.Lock()

    @property
    def instances(self) -> list[Indexed]:
        return list(self._instances.values())

    def put(self, new: Indexed) -> None:
        with self._writing:
            old = self._instances.get(new.title)
            if old and old.uid == new.uid:
                _carry_over(old, new)
            self._instances[new.title] = new
            self._relink(new.title, old, new)

    def remove(self, title: str) -> None:
        with self._writing:
            self._relink(title, self._instances.pop(title, None), None)

    def _relink(self, title: str, old: Indexed | None, new: Indexed | None) -> None:
        self._by_id.move(title, [old.id] if old else (), [new.id] if new else ())
        self._by_object.move(title, old.listed if old else (), new.listed if new else ())
        self._by_dependency.move(title, old.depends_on if old else (), new.depends_on if new else ())
        (self._showing_refusal.add if new and new.shows_refusal else self._showing_refusal.discard)(title)

    def _named(self, titles: Iterable[str]) -> list[Indexed]:
        return [instance for title in titles if (instance := self._instances.get(title))]

    def _with_id(self, owner: str) -> list[Indexed]:
        return self._named(self._by_id.get(owner, ()))

    def find(self, owner: str, kind: str = "") -> Indexed | None:
        namesakes = (each for each in self._with_id(owner) if kind in ("", each.kind))
        return min(namesakes, key=lambda each: (each.cluster, each.title), default=None)

    def listers(self, ref: Ref) -> list[Indexed]:
        return self._named(sorted(self._by_object.get(ref.key, ())))

    def with_dependents(self, starts: Iterable[Instance], seen: set[str]) -> Iterator[Instance]:
        # One prune may walk thousands of instances, so the loop calls no function of its own.
        unvisited, instances, dependents = list(starts), self._instances, self._by_dependency
        while unvisited:
            if (title := (instance := unvisited.pop()).title) not in seen:
                seen.add(title)
                yield instance
                for each in dependents.get(title, ()):
                    if dependent := instances.get(each):
                        unvisited.append(dependent)

    def still_refused(self, refusal: Refusal) -> Indexed | None:
        """Returns the instance that met the refusal, unless it has got through since or is gone."""
        found = (each for each in self._with_id(refusal.owner) if each.uid == refusal.uid)
        return next((each for each in found if each.through_version <= refusal.version), None)

    def refused(self) -> list[tuple[Instance, set[str]]]:
        places = {title: set[str]() for title in self._showing_refusal.copy()}
        for refusal in self.refusals():
            if instance := self.still_refused(refusal):
                places.setdefault(instance.title, set()).add(refusal.namespace)
        return [(each, places[each.title]) for each in self._named(sorted(places))]

    def is_gone(self, owner: str, is_kept: bool, witness: str) -> bool:
        if namesakes := self._with_id(owner):
            return all(each.is_leaving for each in namesakes)
        has_witness = bool(self._with_id(witness)) if witness else any(not each.cluster for each in self.instances)
        return has_witness and not self.problem

    def lists(self, owner: str, ref: Ref) -> bool | None:
        namesakes = self._with_id(owner)
        return any(ref.key in each.listed for each in namesakes) if namesakes else None

    def has_applied(self, owner: str, ref: Ref) -> bool:
        return not self.lists_ahead and bool(self.lists(owner, ref))


def _carry_over(old: Indexed, new: Indexed) -> None:
    """A status tells only of the present attempt, so what still holds of the earlier ones is kept."""
    new.shows_refusal |= old.shows_refusal and not new.through_version
    new.through_version = new.through_version or old.through_version
    if new.is_in_doubt:
        new.listed |= old.listed
    if new.listed == old.listed:
        new.listed = old.listed  # The index by object has these very strings, so no second copy is kept.
