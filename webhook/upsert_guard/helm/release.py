"""Judges a release before Helm applies it: each object that its record lists, as the release's claim."""

from concurrent.futures import ThreadPoolExecutor

import msgspec

from upsert_guard.cluster.client import PARALLEL_REQUESTS, ApiError, Client
from upsert_guard.cluster.discovery import Discovery, Resource
from upsert_guard.cluster.lookups import find_all
from upsert_guard.cluster.metadata import labelled_modes
from upsert_guard.helm.record import Release
from upsert_guard.policy.builtin import HELM
from upsert_guard.policy.objects import Meta, Ref, User
from upsert_guard.policy.ownership import who_owns
from upsert_guard.policy.releases import HOOK, Breach
from upsert_guard.policy.scope import Policy
from upsert_guard.policy.verdict import Outcome, Reason
from upsert_guard.preflight.documents import Document
from upsert_guard.preflight.manifests import judge_manifest


class Found(msgspec.Struct):
    """A listed object that exists."""

    resource: Resource
    ref: Ref
    document: Document
    live: Meta


class Examination(msgspec.Struct):
    breaches: list[tuple[Found, Breach]] = []
    # What could not be checked, and why.
    gaps: list[str] = []


class ReleaseExaminer:
    def __init__(self, client: Client) -> None:
        self.client = client
        self._requests = ThreadPoolExecutor(PARALLEL_REQUESTS, "release")

    def examine(self, policy: Policy, release: Release, user: User, deadline: float) -> Examination:
        try:
            existing, gaps = self._look_up(policy, release, deadline)
            modes = labelled_modes(self.client, policy.mode, deadline) if existing else {}
        except ApiError as error:
            return Examination(gaps=[f"the API server ({error.status or 'no answer'})"])
        result = Examination(gaps=gaps)
        for each in existing:
            if _may_stay_unwritten(policy, release, each):
                continue
            mode = modes.get(each.ref.namespace, policy.mode)
            decision = judge_manifest(
                policy, release.id, user, each.ref, each.document, each.live, mode, _never
            ).decision
            if decision and decision.outcome is not Outcome.ALLOWED and decision.reason in (Reason.FOREIGN, HOOK):
                result.breaches.append((each, Breach(each.ref, each.live, decision)))
        return result

    def _look_up(self, policy: Policy, release: Release, deadline: float) -> tuple[list[Found], list[str]]:
        discovery = Discovery(self.client, deadline)
        resources = {(each.group, each.kind): each for each in discovery.resources}
        listed = []
        for document in release.documents:
            # A kind that is not served has no objects yet, and a generated name is new.
            if (resource := resources.get((document.group, document.kind))) and document.meta.name:
                ref = resource.ref(Meta(document.meta.name, document.meta.namespace or release.namespace))
                if policy.judges(ref):
                    listed.append((resource, ref, document))
        live, gaps = find_all(self.client, self._requests, [(resource, ref) for resource, ref, _ in listed], deadline)
        groups = {each.group for each in release.documents}
        gaps += [f"{each} (unavailable)" for each in discovery.unavailable if each.partition("/")[0] in groups]
        return [Found(resource, ref, document, live[ref]) for resource, ref, document in listed if ref in live], gaps


def _never() -> None:
    """When the guard was installed matters only to tools that have no marker."""


def _may_stay_unwritten(policy: Policy, release: Release, found: Found) -> bool:
    """Client-side, Helm sends nothing for an object that it wrote before and that is unchanged, whoever has it now.

    If it does send something, the rule for single objects answers.
    """
    if release.server_side or release.operation == "install" or found.document.hook:
        return False
    keeps_marker = HELM.instance_on(found.ref, found.live) == f"{release.namespace}/{release.name}"
    return keeps_marker and HELM.name in who_owns(policy.tools, found.ref, found.live).tools
