"""Runs one story in two clusters, with the guard and with none, and asserts that the guard made nothing worse."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from harness.api import path
from harness.control_plane import ControlPlane
from harness.guard import SharedGuard
from harness.objects import namespace
from harness.replicas import TwoReplicas

_numbers = itertools.count()


def title(obj):
    return f"{obj['kind']} {obj['metadata']['name']}"


class World:
    """One run of a story. It gathers the good things that happened, each as a sentence."""

    def __init__(self, plane, guard, ns):
        self.plane, self.api, self.guard, self.ns = plane, plane.api, guard, ns
        self.folder = plane.dir / ns
        self.folder.mkdir()
        self.api.create(namespace(ns)).must()
        self.good, self._watched = set(), {}

    def note(self, what, is_so):
        if is_so:
            self.good.add(what)
        return is_so

    def watch(self, *objects):
        """Each survives only as the very object that it is now."""
        for obj in objects:
            self._watched[title(obj)] = obj, self.api.get(obj)["metadata"]["uid"]

    def has_kept(self, obj):
        live = self.api.send("GET", path(obj)).body["metadata"]
        return live.get("uid") == self._watched[title(obj)][1] and "deletionTimestamp" not in live

    def note_survivors(self):
        for name, (obj, _) in self._watched.items():
            self.note(f"{name} survives", self.has_kept(obj))

    @contextmanager
    def outage(self):
        if self.guard:
            self.guard.kill()
        try:
            yield
        finally:
            if self.guard:
                self.guard.start()
                self.guard.wait_until_called()


def assert_never_worse(guarded, bare, apart_from=()):
    """Whatever survives, stays up or becomes ready with no guard does so with it."""
    assert bare.good, "nothing went well with no guard, so there is nothing to compare"
    missing = bare.good - guarded.good
    assert missing == set(apart_from), f"only with no guard: {sorted(missing)}; expected: {sorted(apart_from)}"


class Twins(ExitStack):
    """The two clusters. The guard has two replicas, which take turns."""

    def __enter__(self):
        super().__enter__()
        self.planes = self.in_both(lambda _: self.enter_context(ControlPlane()), range(2))
        self._guard = self.enter_context(SharedGuard(self.planes[0], TwoReplicas))
        return self

    def in_both(self, work, pair=None):
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(work, pair or self.planes))

    def uninstall(self):
        self._guard.uninstall()

    def worlds(self, config=None):
        ns = f"story-{next(_numbers)}"
        return World(self.planes[0], self._guard.running(config), ns), World(self.planes[1], None, ns)

    def run(self, story, config=None, apart_from=(), at_once=True):
        """`apart_from` names the good things that were the takeover itself. Returns the guarded world."""

        def tell(world):
            story(world)
            world.note_survivors()

        guarded, bare = pair = self.worlds(config)
        self.in_both(tell, pair) if at_once else list(map(tell, pair))
        assert guarded.guard.metric("errors_total", task="internal") == 0
        assert_never_worse(guarded, bare, apart_from)
        return guarded
