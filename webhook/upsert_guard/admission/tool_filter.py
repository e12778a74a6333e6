"""CEL that tells a tool's routine writes from its claims. In it, `m` is the request's field manager.

Each test mirrors a check in `policy.standing`. Where the two could differ, CEL takes the side that sends the request.
"""

from upsert_guard.admission import cel
from upsert_guard.admission.cel import NEW, OLD, all_of, any_of, negate, quote
from upsert_guard.policy import marks
from upsert_guard.policy.objects import CRD
from upsert_guard.policy.tools import Marker, Tool

OLD_OWNER = cel.value(OLD, marks.OWNER)
_OWN_ENTRY = "e.manager == m && !has(e.subresource)"
_METADATA_ONLY = "e.operation == 'Apply' && e.?fieldsV1.orValue({}).all(k, k == 'f:metadata')"
_CHOSEN = all_of(cel.lists("e", marks.OWNER), f"!(e.manager in {cel.listing(marks.CARRIERS)}) && !has(e.subresource)")
_OWNER_SET_BY_HAND = cel.some_entry(OLD, "e", _CHOSEN)
_OBJECT_KEY = f"request.kind.group + '/' + request.kind.kind + '/' + {OLD}.?namespace.orValue('') + '/' + {OLD}.name"
_RECORDED = (
    f"""{cel.value(OLD, marks.RECORD)}.startsWith('{{"v":1,"object":"' + {_OBJECT_KEY} + '","to":"' + o + '"')"""
)
_NO_CONSENT_TO_RECORD = any_of(negate(_OWNER_SET_BY_HAND), _RECORDED)


def id_by_name(tool: Tool, manager: str) -> str:
    if not any(pattern.wild for pattern in tool.managers):
        return quote(tool.name)
    ids = [
        (
            cel.matches(manager, [each]),
            f"'{tool.name}:' + {cel.capture(manager, each)}" if each.wild else quote(tool.name),
        )
        for each in tool.managers
    ]
    return cel.choose(ids[:-1], ids[-1][1])


def _read(tool: Tool, marker: Marker, meta: str) -> tuple[str, str]:
    parts = [
        cel.value(meta, key) + (f".split({quote(marker.until)})[0]" if marker.until else "") for key in marker.keys
    ]
    present = all_of(*(f"{part} != ''" for part in parts), negate(cel.is_kind([CRD])) if marker.shared else "")
    scope = cel.value(meta, marker.scope) if marker.scope else ""
    prefix = f"'{tool.name}:'" + (f" + ({scope} == '' ? '' : {scope} + '/')" if scope else "")
    return present, f"{prefix} + " + " + '/' + ".join(parts)


def _id_by_marker(tool: Tool, meta: str) -> str:
    return cel.choose((_read(tool, marker, meta) for marker in tool.markers), quote(tool.name))


class ToolFilter:
    """In these expressions `o` is the live object's owner annotation, `c` the claimant, and `p` its old marker."""

    def __init__(self, tool: Tool) -> None:
        self.tool, self.bare = tool, quote(tool.name)
        self.same_marker = "c == p" if tool.markers else ""
        self.has_entry = cel.some_entry(NEW, "e", _OWN_ENTRY)
        patch = any_of(cel.lists("e", marks.INTENT), f"({_METADATA_ONLY})" if tool.patches_metadata else "")
        self.was_there = cel.some_entry(OLD, "e", all_of(_OWN_ENTRY, negate(patch)))

    def _bind(self, condition: str) -> str:
        tool = self.tool
        if tool.markers:
            condition = cel.let("c", _id_by_marker(tool, NEW), cel.let("p", _id_by_marker(tool, OLD), condition))
        else:
            condition = cel.let("c", id_by_name(tool, "m"), condition)
        return cel.let("o", OLD_OWNER, condition)

    def _steady(self) -> str:
        """The commonest write of all, told without working out who the claimant is."""
        keys = [key for marker in self.tool.markers for key in (*marker.keys, marker.scope) if key]
        unchanged = (f"{cel.value(OLD, key)} == {cel.value(NEW, key)}" for key in keys)
        owned = f"{OLD_OWNER} == ''" if keys else f"{OLD_OWNER} in ['', {id_by_name(self.tool, 'm')}]"
        return all_of(owned, *unchanged, self.was_there)

    def _contribution(self) -> str:
        tool = self.tool
        declared = cel.some_entry(NEW, "e", all_of(_OWN_ENTRY, cel.lists("e", marks.INTENT)))
        grounds = [
            all_of(f"{cel.value(NEW, marks.INTENT)} == 'patch'", declared),
            f"{cel.value(OLD, marks.CONTRIBUTORS)}.split(',').exists(x, x.trim() in [c, {self.bare}])",
            all_of(cel.some_entry(OLD, "e", _OWN_ENTRY), negate(self.has_entry)),
        ]
        if tool.by_marker and tool.unmarked_kinds:
            grounds.append(all_of(f"c == {self.bare}", cel.is_kind(tool.unmarked_kinds)))
        if tool.patches_metadata:
            grounds.append(
                all_of(
                    cel.some_entry(NEW, "e", f"{_OWN_ENTRY} && {_METADATA_ONLY}"),
                    any_of("o == c", negate(cel.present(NEW, marks.ADOPT_FROM))),
                    any_of(f"!(o in [c, {self.bare}])", _NO_CONSENT_TO_RECORD),
                )
            )
        return all_of(any_of(*grounds), f"{cel.value(NEW, marks.OWNER)} in [o, '']")

    def _bookkeeping(self) -> str:
        if not self.tool.own_groups or not self.tool.markers:
            return ""
        applies = cel.some_entry(NEW, "e", f"{_OWN_ENTRY} && e.operation == 'Apply'")
        own = f"request.kind.group in {cel.listing(self.tool.own_groups)}"
        return all_of(own, self.same_marker, any_of(negate(applies), f"{OLD}.?finalizers != {NEW}.?finalizers"))

    def _unless(self, owner: str, *more: str) -> str:
        routine = any_of(all_of(self.same_marker, owner), self._contribution(), self._bookkeeping(), *more)
        return negate(any_of(self._steady(), self._bind(routine)))

    def needs_judging(self) -> str:
        """True unless the write is sure to pass with nothing to record."""
        stays_bare = "" if self.tool.rejects_annotations else _OWNER_SET_BY_HAND
        owner = any_of(
            all_of(any_of("o in ['', c]", all_of(f"o == {self.bare}", stays_bare)), self.was_there),
            all_of("o == c", negate(self.has_entry), _NO_CONSENT_TO_RECORD),
        )
        return self._unless(owner)

    def must_fail_closed(self) -> str:
        """True for a write that may be a takeover, unless failing it could make the tool delete the object."""
        tool = self.tool
        if tool.deletes_when_refused:
            return "false"
        owner = any_of(all_of(f"o in ['', c, {self.bare}]", self.was_there), all_of("o == c", _NO_CONSENT_TO_RECORD))
        unprotects = all_of(cel.present(OLD, marks.PROTECTED), negate(cel.present(NEW, marks.PROTECTED)))
        return all_of(
            any_of(self._unless(owner, self._move()), unprotects), "!request.dryRun" if tool.warn_on_dry_run else ""
        )

    def _move(self) -> str:
        if not self.tool.moves:
            return ""
        unprotected = any_of(
            negate(cel.present(OLD, marks.PROTECTED)),
            f"{cel.value(OLD, marks.ALLOW_DELETE)}.trim() != ''",
            f"""{cel.value(OLD, marks.RECORD)}.contains('"from":"' + c + '","how":"move"')""",
        )
        held = all_of("o == ''", f"p != {self.bare}", cel.some_entry(OLD, "e", _OWN_ENTRY))
        return all_of(any_of(held, f"o.startsWith('{self.tool.name}:')"), unprotected)
