"""The CEL that tells routine writes from those that the guard must see.

Every write in the cluster meets these expressions, and up to Kubernetes 1.33 the API server plans each one anew for
each request. So their size is their cost, and they are written once for all tools. Where they are less exact than
`policy.standing`, they send the request.

Variables: `m` is the field manager, `o` the live owner annotation, and `c` the claimant as far as `m` tells it: its
owner id, or `tool:` for a tool known by its marker, or empty for a manager that is not configured.
"""

from collections.abc import Iterable

from upsert_guard.admission import cel
from upsert_guard.admission.cel import NEW, OLD, all_of, any_of, negate, quote
from upsert_guard.policy import marks
from upsert_guard.policy.objects import BEFORE_FIRST_APPLY, Key
from upsert_guard.policy.tools import Catalog, Tool

_MANAGER = "request.?options.?fieldManager.orValue('')"
_OWN = "e.manager == m && !has(e.subresource)"
_ENTRIES_BEFORE, _ENTRIES_AFTER = (f"size({meta}.?managedFields.orValue([]))" for meta in (OLD, NEW))


def _absent_from(meta: str) -> str:
    return negate(cel.some_entry(meta, "n", "n.manager == e.manager && !has(n.subresource)"))


def _changed(keys: Iterable[Key]) -> str:
    names = quote(" ".join(dict.fromkeys(key.name for key in keys)))
    differs = "{0}.?annotations{2} != {1}.?annotations{2} || {0}.?labels{2} != {1}.?labels{2}"
    return f"(({differs.format(OLD, NEW, '')}) && {names}.split(' ').exists(k, {differs.format(OLD, NEW, '[?k]')}))"


def _claimant_is(tools: Iterable[Tool]) -> str:
    names = [tool.name for tool in tools]
    return f"c.split(':')[0] in {cel.listing(names)}" if names else "false"


def _covers(owner: str) -> str:
    return f"({owner} == c || {owner} == c.split(':')[0] || c.endsWith(':') && {owner}.startsWith(c))"


class WriteFilter:
    def __init__(self, tools: Catalog) -> None:
        self.tools = list(tools)
        self.by_name = [pattern for tool in tools if not tool.by_marker for pattern in tool.managers]
        self.folders = [tool for tool in tools if tool.folds and not tool.markers]
        self.markers = [key for tool in tools for marker in tool.markers for key in (*marker.keys, marker.scope) if key]

    def _bind(self, condition: str) -> str:
        ids = []
        for tool in self.tools:
            if tool.markers:
                ids.append((any_of(*(cel.fits("m", each) for each in tool.managers)), quote(f"{tool.name}:")))
                continue
            for each in tool.managers:
                owner = f"{quote(tool.name + ':')} + {cel.capture('m', each)}" if each.wild else quote(tool.name)
                ids.append((cel.fits("m", each), owner))
        bound = cel.let("c", cel.choose(ids, "''"), cel.let("o", cel.value(OLD, marks.OWNER), condition))
        return cel.let("m", _MANAGER, bound)

    def _routine(self, first_use_too: bool) -> str:
        """A tool's write that passes with nothing to record, provided that no mark or marker changes."""
        metadata_patch = all_of(
            _claimant_is(tool for tool in self.tools if tool.patches_metadata),
            "e.operation == 'Apply' && e.?fieldsV1.orValue({}).all(k, k == 'f:metadata')",
        )
        intent = cel.lists("e", marks.INTENT)
        welcome = f"(o + ',' + {cel.value(OLD, marks.CONTRIBUTORS)}).split(',').exists(x, {_covers('x.trim()')})"
        already_there = all_of(
            cel.some_entry(OLD, "e", all_of(_OWN, negate(any_of(intent, metadata_patch)))),
            any_of("o == '' || o == c", welcome),
        )
        contribution = any_of(
            all_of(intent, f"{cel.value(NEW, marks.INTENT)} == 'patch'"),
            all_of(metadata_patch, "o != c && o != c.split(':')[0]"),
        )
        chosen = all_of(cel.lists("e", marks.OWNER), f"!(e.manager in {cel.listing(marks.CARRIERS)})")
        recorded = f"""{cel.value(OLD, marks.RECORD)}.contains('/' + request.name + '","to":"' + o + '"')"""
        named = all_of(
            "o == c",
            "" if first_use_too else f"{_ENTRIES_BEFORE} == {_ENTRIES_AFTER}",
            any_of(recorded, negate(cel.some_entry(OLD, "e", chosen))),
        )
        return any_of(already_there, cel.some_entry(NEW, "e", all_of(_OWN, contribution)), named)

    def creates(self) -> str:
        """Creates whose owner may need recording, or that carry marks."""
        marked = (cel.present(NEW, key) for key in (marks.OWNER, marks.INTENT, marks.PROTECTED))
        by_name = cel.let("m", _MANAGER, any_of(*(cel.fits("m", each) for each in self.by_name)))
        return all_of("has(object.metadata)", any_of(by_name, *marked))

    def updates(self) -> str:
        """Every update that the policy could refuse, warn of or record."""
        telling = [*self.by_name, *(pattern for tool in self.folders for pattern in tool.folds)]
        return any_of(
            self._bind(all_of("c != ''", negate(self._routine(first_use_too=False)))),
            _changed([*marks.LASTING, marks.ADOPT_FROM, *self.markers]),
            cel.some_entry(
                OLD, "e", all_of("!has(e.subresource)", _absent_from(NEW), cel.matches("e.manager", telling))
            ),
        )

    def closed_updates(self) -> str:
        """Updates that may be a takeover, except where failing them could make the tool delete the object."""
        gives_up = all_of(f"{_ENTRIES_AFTER} < {_ENTRIES_BEFORE}", negate(cel.some_entry(NEW, "e", _OWN)))
        claim = all_of(
            any_of(
                negate(any_of(self._routine(first_use_too=True), gives_up)),
                _changed(self.markers),
                f"!({cel.value(NEW, marks.OWNER)} in [o, ''])",
                all_of(cel.present(OLD, marks.PROTECTED), negate(cel.present(NEW, marks.PROTECTED))),
            ),
            negate(_claimant_is(tool for tool in self.tools if tool.deletes_when_refused)),
            negate(all_of("request.dryRun", _claimant_is(tool for tool in self.tools if tool.warn_on_dry_run))),
            negate(self._move()),
        )
        return self._bind(cel.choose([("c == ''", self._foreign_fold())], claim))

    def _move(self) -> str:
        held = cel.some_entry(OLD, "e", all_of(_OWN, negate(cel.lists("e", marks.INTENT))))
        marked = (
            all_of(f"c == '{tool.name}:'", any_of(*(cel.present(OLD, marker.keys[0]) for marker in tool.markers)))
            for tool in self.tools
            if tool.moves
        )
        return all_of(
            any_of(*marked),
            cel.choose([("o == ''", held)], "o.startsWith(c)"),
            any_of(negate(cel.present(OLD, marks.PROTECTED)), cel.present(OLD, marks.ALLOW_DELETE)),
        )

    def _foreign_fold(self) -> str:
        managers = [pattern for tool in self.folders for pattern in tool.managers]
        folds = [pattern for tool in self.folders for pattern in tool.folds]
        own = [each for tool in self.folders for each in (*tool.managers, *tool.former_managers) if not each.wild]
        # With an owner on record, the entry of a first apply is the tool's own past, and the apply is still judged.
        foreign = f"(o == '' || e.manager != {quote(BEFORE_FIRST_APPLY)})"
        return all_of(
            cel.some_entry(
                OLD, "e", all_of("!has(e.subresource)", _absent_from(NEW), foreign, cel.matches("e.manager", folds))
            ),
            cel.some_entry(NEW, "e", all_of(_absent_from(OLD), cel.matches("e.manager", managers))),
            negate(cel.some_entry(OLD, "e", cel.matches("e.manager", own))),
        )
