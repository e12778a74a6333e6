"""The CEL that tells routine writes from those that the guard must see.

Every write in the cluster meets these expressions, and up to Kubernetes 1.33 the API server plans each one anew for
each request. So their size is their cost, and they are written once for all tools. Where they are less exact than
`policy.standing`, they send the request.

Variables: `m` is the field manager, `l` holds managedFields before and after, `o` is the live owner annotation, and `c`
the claimant as far as `m` tells it: its owner id, or `tool:` for a tool known by its marker, or empty for a manager
that is not configured.
"""

from collections.abc import Iterable

from upsert_guard.admission import cel
from upsert_guard.admission.cel import NEW, OLD, all_of, any_of, negate, quote
from upsert_guard.policy import marks
from upsert_guard.policy.objects import BEFORE_FIRST_APPLY, Key
from upsert_guard.policy.tools import Catalog, Tool

_MANAGER = "request.?options.?fieldManager.orValue('')"
_OWN = f"{cel.MANAGER_OF_E} == m && !has(e.subresource)"
_BEFORE, _AFTER = "l[0]", "l[1]"
_ENTRIES_BEFORE, _ENTRIES_AFTER = f"size({_BEFORE})", f"size({_AFTER})"
_FEWER_ENTRIES = f"{_ENTRIES_AFTER} < {_ENTRIES_BEFORE}"
_TOO_MANY_ENTRIES = f"{_ENTRIES_BEFORE} + {_ENTRIES_AFTER} > {2 * cel.MOST_ENTRIES}"


def _when_other_managers_change(condition: str) -> str:
    """Binds `j[0]` and `j[1]`: the other managers before and after, one a line.

    A write moves only its own entry, so the two differ only if it removed or renamed another's.
    """
    names = f"x.map(e, !has(e.subresource) && {cel.MANAGER_OF_E} != m, {cel.MANAGER_OF_E})"
    return cel.let("j", f"l.map(x, {names}.join('\\n'))", all_of("j[0] != j[1]", condition))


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
                ids.append((cel.fits_one_of_few("m", tool.managers), quote(f"{tool.name}:")))
                continue
            for each in tool.managers:
                owner = f"{quote(tool.name + ':')} + {cel.capture('m', each)}" if each.wild else quote(tool.name)
                ids.append((cel.fits("m", each), owner))
        bound = cel.let("c", cel.choose(ids, "''"), cel.let("o", cel.value(OLD, marks.OWNER), condition))
        return cel.let("m", _MANAGER, cel.let("l", f"[{cel.entries(OLD)}, {cel.entries(NEW)}]", bound))

    def _routine(self, first_use_too: bool) -> str:
        """A tool's write that passes with nothing to record, provided that no mark or marker changes."""
        metadata_patch = all_of(
            _claimant_is(tool for tool in self.tools if tool.patches_metadata),
            "e.?operation.orValue('') == 'Apply' && e.?fieldsV1.orValue({}).all(k, k == 'f:metadata')",
        )
        intent = cel.lists("e", marks.INTENT)
        contributors, record = cel.value(OLD, marks.CONTRIBUTORS), cel.value(OLD, marks.RECORD)
        welcome = all_of(
            negate(cel.too_long("o", contributors)),
            f"(o + ',' + {contributors}).split(',').exists(x, {_covers('x.trim()')})",
        )
        already_there = all_of(
            cel.some_entry(_BEFORE, all_of(_OWN, negate(any_of(intent, metadata_patch)))),
            any_of("o == '' || o == c", welcome),
        )
        contribution = any_of(
            all_of(intent, f"{cel.value(NEW, marks.INTENT)} == 'patch'"),
            all_of(metadata_patch, "o != c && o != c.split(':')[0]"),
        )
        chosen = all_of(cel.lists("e", marks.OWNER), f"!({cel.MANAGER_OF_E} in {cel.listing(marks.CARRIERS)})")
        recorded = all_of(
            negate(cel.too_long(record, "request.name")),
            f"""{record}.contains('/' + request.name + '","to":"' + o + '"')""",
        )
        named = all_of(
            "o == c",
            "" if first_use_too else f"{_ENTRIES_BEFORE} == {_ENTRIES_AFTER}",
            any_of(recorded, negate(cel.some_entry(_BEFORE, chosen))),
        )
        return any_of(already_there, cel.some_entry(_AFTER, all_of(_OWN, contribution)), named)

    def creates(self) -> str:
        """Creates whose owner may need recording, or that carry marks."""
        marked = (cel.present(NEW, key) for key in (marks.OWNER, marks.INTENT, marks.PROTECTED))
        by_name = cel.let("m", _MANAGER, cel.fits_one_of_few("m", self.by_name))
        return all_of("has(object.metadata)", any_of(by_name, *marked))

    def updates(self) -> str:
        """Every update that the policy could refuse, warn of or record."""
        telling = [*self.by_name, *(pattern for tool in self.folders for pattern in tool.folds)]
        lost = any_of(
            cel.too_long_to_match("j[0] + j[1]", telling),
            cel.let("k", f"j.map(x, {cel.matching_lines('x', telling)})", "k[0] != k[1]"),
        )
        claim = all_of("c != ''", any_of(negate(self._routine(first_use_too=False)), _FEWER_ENTRIES))
        return any_of(
            self._bind(any_of(_TOO_MANY_ENTRIES, claim, _when_other_managers_change(lost))),
            _changed([*marks.LASTING, marks.ADOPT_FROM, *self.markers]),
        )

    def closed_updates(self) -> str:
        """Updates that may be a takeover, except where failing them could make the tool delete the object."""
        gives_up = all_of(_FEWER_ENTRIES, negate(cel.some_entry(_AFTER, _OWN)))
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
        return self._bind(cel.choose([(_TOO_MANY_ENTRIES, "false"), ("c == ''", self._foreign_fold())], claim))

    def _move(self) -> str:
        held = cel.some_entry(_BEFORE, all_of(_OWN, negate(cel.lists("e", marks.INTENT))))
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
        before = f"(o == '' ? j[0] : j[0].replace({quote(BEFORE_FIRST_APPLY)}, ''))"
        sources = f"[{before}, j[1]].map(x, {cel.matching_lines('x', folds)})"
        targets = f"j.map(x, {cel.matching_lines('x', managers)})"
        renamed = all_of(
            negate(cel.too_long_to_match("j[0] + j[1]", [*folds, *managers, *own])),
            cel.let("k", sources, "size(k[0]) > 0 && k[0] != k[1]"),
            cel.let("k", targets, "size(k[0]) <= size(k[1]) && k[0] != k[1]"),
            f"size({cel.matching_lines('j[0]', own)}) == 0",
        )
        return all_of("m == ''", f"{_ENTRIES_AFTER} <= {_ENTRIES_BEFORE}", _when_other_managers_change(renamed))
