"""Finds the metadata of many named objects before a deadline, with the right to list but not to get."""

from collections import defaultdict
from concurrent.futures import Executor
from functools import partial
from itertools import islice

from upsert_guard.cluster.client import ApiError, Client
from upsert_guard.cluster.discovery import SECRETS, Resource
from upsert_guard.cluster.fan_out import fan_out
from upsert_guard.cluster.metadata import PAGE_SIZE, list_metadata
from upsert_guard.policy.objects import Meta, Ref

# From this many names of a kind in a namespace, one list of the kind is tried first.
_MANY = 8
# That list ends after this many objects for each name, so that a crowded namespace costs the API server little more.
_LISTED_PER_NAME = 5


def find_all(
    client: Client, pool: Executor, wanted: list[tuple[Resource, Ref]], deadline: float
) -> tuple[dict[Ref, Meta], list[str]]:
    """The objects that exist, and the kinds that could not be read, each with the cause."""
    missing = defaultdict[tuple[Resource, str], set[str]](set)
    for resource, ref in wanted:
        missing[resource, ref.namespace].add(ref.name)
    found: dict[Ref, Meta] = {}

    def first(resource: Resource, namespace: str, most: int, name: str = "") -> list[Meta]:
        listed = list_metadata(client, resource, namespace, "", deadline, name, min(most, PAGE_SIZE))
        return list(islice(listed, most))

    # Secrets can be large, and the API server reads each whole to list its metadata.
    limits = {
        place: len(names) * _LISTED_PER_NAME
        for place, names in missing.items()
        if len(names) >= _MANY and str(place[0]) != str(SECRETS)
    }
    for place, listed in fan_out(
        pool, {place: partial(first, *place, most) for place, most in limits.items()}, deadline
    ):
        if not isinstance(listed, ApiError):
            found |= {place[0].ref(meta): meta for meta in listed if meta.name in missing[place]}
            missing[place] -= {meta.name for meta in listed} if len(listed) == limits[place] else missing[place]

    gaps = set()
    singles = {(*place, name): partial(first, *place, 1, name) for place, names in missing.items() for name in names}
    for (resource, _, _), listed in fan_out(pool, singles, deadline):
        if not isinstance(listed, ApiError):
            found |= {resource.ref(meta): meta for meta in listed}
        elif listed.status != 404:  # A kind that has gone since discovery holds nothing.
            gaps.add(f"{resource} ({listed.status or 'no answer'})")
    return found, sorted(gaps)
