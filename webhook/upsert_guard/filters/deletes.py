"""The CEL counterparts of the rules in `policy/deletes/` that look at the object."""

from upsert_guard.filters import cel
from upsert_guard.filters.cel import OLD, all_of, any_of, negate
from upsert_guard.filters.requests import NAME, TERMINATING
from upsert_guard.policy import marks
from upsert_guard.policy.objects import CONTAINERS

_LABEL, _RECORD = cel.value(OLD, marks.PROTECTED), cel.value(OLD, marks.RECORD)


def is_labelled() -> str:
    return f"{_LABEL} in {cel.listing(marks.PROTECTIONS)}"


def cascades() -> str:
    return all_of(cel.is_kind(CONTAINERS), negate(TERMINATING))


def delete_allowed() -> str:
    return f"{cel.value(OLD, marks.ALLOW_DELETE)}.trim() != ''"


def label_is_a_copy() -> str:
    """As in `marks.protection`: a copied label must block nothing, also while the guard is down.

    What is too long to tell counts as a copy here, which leaves it to the open webhook.
    """

    def names(name: str) -> str:
        return f"""{_RECORD}.contains('/' + {OLD}.?namespace.orValue('') + '/' + {name} + '"')"""

    names_another_object = all_of(
        f"{_LABEL} == 'adopted'",
        f"""{_RECORD}.startsWith('{{"v":1,')""",
        any_of(
            cel.too_long(_RECORD, NAME), negate(any_of(names(NAME), all_of(f"has({OLD}.generateName)", names("''"))))
        ),
    )
    entries, sets_it = cel.entries(OLD), cel.lists("e", marks.PROTECTED)
    set_by_a_copier = all_of(
        cel.some_entry(entries, sets_it),
        negate(cel.some_entry(entries, f"{cel.MANAGER_OF_E} in {cel.listing(marks.LABEL_SETTERS)} && {sets_it}")),
    )
    has_no_record = all_of(
        f"{_RECORD} == ''",
        f"({_LABEL} != 'manual' || has({OLD}.ownerReferences))",
        any_of(f"size({entries}) > {cel.MOST_ENTRIES}", set_by_a_copier),
    )
    # The contents of a Namespace or CRD may be protected, whatever its own label is.
    return all_of(any_of(names_another_object, has_no_record), negate(cel.is_kind(CONTAINERS)))
