"""A quick first test for an update in which nothing that matters changes. Most writes stop here.

It may be false for a routine write, which then meets the full filter. Every step counts on this path, and binding a
variable costs more than repeating its value, so it binds none.
"""

from upsert_guard.filters import cel
from upsert_guard.filters.cel import MANAGER, NEW, OLD, all_of, any_of, negate, quote
from upsert_guard.policy import marks
from upsert_guard.policy.patterns import Pattern
from upsert_guard.policy.tools.catalog import Catalog

_BEFORE, _AFTER, _ANNOTATIONS = f"{OLD}.managedFields", f"{NEW}.managedFields", f"{OLD}.annotations"
_SAME_METADATA = f"{OLD}.?annotations == {NEW}.?annotations && {OLD}.?labels == {NEW}.?labels"
_SAME_MANAGERS = all_of(
    f"has({_BEFORE}) && has({_AFTER})",
    any_of(
        f"size({_BEFORE}) == 1 && size({_AFTER}) == 1 && {_BEFORE}[0].?manager == {_AFTER}[0].?manager",
        f"size({_BEFORE}) + size({_AFTER}) <= {2 * cel.MOST_ENTRIES} && "
        f"{_BEFORE}.map(e, e.?manager) == {_AFTER}.map(e, e.?manager)",
    ),
)
_LONGEST_START = 4


def nothing_to_judge(tools: Catalog) -> str:
    return all_of(_SAME_METADATA, _SAME_MANAGERS, any_of(_is_steady_owner(tools), _is_no_tool(tools)))


def nothing_to_hold_back(tools: Catalog) -> str:
    """Of other managers' writes, only a fold can be a takeover, and a fold names no manager."""
    return any_of(
        all_of(f"has({_BEFORE})", _is_steady_owner(tools), _SAME_METADATA),
        all_of(_is_no_tool(tools), any_of(f"{MANAGER} != ''", _SAME_MANAGERS)),
    )


def _is_no_tool(tools: Catalog) -> str:
    """By the first letters of the manager's name alone."""
    prefixes = [pattern.prefix for tool in tools for pattern in tool.managers]
    length = min([_LONGEST_START, *map(len, prefixes)])
    starts = dict.fromkeys(prefix[:length].encode().lower().decode() for prefix in prefixes)
    may_be_one = f"({MANAGER} + {quote(' ' * length)}).substring(0, {length}).lowerAscii() in {cel.listing(starts)}"
    return any_of(f"{MANAGER} == ''" if length else "", negate(may_be_one))


def _is_steady_owner(tools: Catalog) -> str:
    """The manager holds fields of the object, is no contributor, and no annotation names another owner.

    A name-only apply changes nothing either, but its manager has no entry, so it does not pass for one.
    """

    def is_own(entry: str) -> str:
        return f"{entry}.?manager == request.?options.?fieldManager && !has({entry}.subresource)"

    holds_fields = all_of(is_own("e"), "has(e.fieldsV1) && size(e.fieldsV1) > ('f:metadata' in e.fieldsV1 ? 1 : 0)")
    is_note = f"has(e.subresource) && e.subresource.startsWith({quote(marks.CONTRIBUTOR_NOTE)})"
    # No manager has a line break in its name, so one marks the start, and spoils a name that stays as it is.
    replacements = (f".replace({quote(chr(10) + start)}, {quote(tool + ':')})" for start, tool in _id_prefixes(tools))
    own_id, owner = f"('\\n' + {MANAGER})" + "".join(replacements), quote(marks.OWNER.name)
    among_others = all_of(
        f"{MANAGER} != ''",  # Controllers' patches name none, and are spared the search.
        f"size({_BEFORE}) <= {cel.MOST_ENTRIES}",
        cel.some_entry(_BEFORE, holds_fields),
        negate(any_of(cel.present(OLD, marks.INTENT), cel.some_entry(_BEFORE, is_note))),
    )
    return all_of(
        # Alone on the object, it has no note, and cannot drop its `intent` without changing the annotations.
        cel.choose([(f"size({_BEFORE}) == 1", is_own(f"{_BEFORE}[0]"))], among_others),
        any_of(f"!has({_ANNOTATIONS})", f"!({owner} in {_ANNOTATIONS})", f"{_ANNOTATIONS}[{owner}] == {own_id}"),
    )


def _id_prefixes(tools: Catalog) -> list[tuple[str, str]]:
    """Starts of a manager's name after which the rest is surely the instance, each with its tool."""
    found, earlier = [], list[str]()
    for tool in tools:
        for each in tool.managers:
            is_plain = each == Pattern(each.prefix, wild=True) and not tool.markers
            start = each.prefix.lower()
            if is_plain and not any(start.startswith(other) or other.startswith(start) for other in earlier):
                found.append((each.prefix, tool.name))
        earlier += [each.prefix.lower() for each in tool.managers]
    return found
