"""What `unprotect` and `settle` must know first: which former owner could still delete an object."""

from functools import cache
from typing import Any

from upsert_guard.cli.protection import Command
from upsert_guard.cluster.client import ApiError
from upsert_guard.errors import GuardError
from upsert_guard.helm.revisions import Revision, stored_revisions
from upsert_guard.ledgers import LedgerReader
from upsert_guard.policy.helm_records import UNINSTALLING
from upsert_guard.policy.ids import instance_of, owner_id, tool_of
from upsert_guard.policy.ledger import owner_is_gone
from upsert_guard.policy.messages.text import annotate, plain, target
from upsert_guard.policy.objects import Meta, Ref
from upsert_guard.policy.standing import Standing, former_owners, standing_of
from upsert_guard.policy.tools.helm import HELM

# Only these make Helm delete anything. A rollback to another revision is judged as a takeover.
_IN_FORCE = "status notin (superseded,uninstalled)"


class Migration(Command):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.targets.only_what_exists = True
        self.client, self.tools = self.session.client, self.session.policy.tools
        self._revisions = cache(lambda namespace, selector: list(stored_revisions(self.client, namespace, selector)))
        self._ledgers = LedgerReader(self.client, self.session.policy).until()

    def standing(self, ref: Ref, meta: Meta) -> Standing:
        return standing_of(self.session.policy, ref, meta, None)

    def other_releases(self, ref: Ref, meta: Meta) -> list[str]:
        """The Helm releases, other than the owner, that would delete the object."""
        standing = self.standing(ref, meta)
        named = {standing.record.source if standing.record else "", owner_id(HELM.name, HELM.instance_on(ref, meta))}
        owner = former_owners.present_owner(self.tools, standing)
        known = {each for each in named - {owner} if tool_of(each) == HELM.name and instance_of(each)}
        revisions = [revision for each in known for revision in self.revisions_of(each, _IN_FORCE)]
        # The object shows nothing of a release that was refused it, or that had it before the last owner.
        if standing.record or former_owners.was_refused(standing):
            revisions += self._within_sight(ref, _IN_FORCE)
        return sorted({each.release for each in revisions if each.release != owner and each.lists(ref)})

    def being_uninstalled(self, ref: Ref) -> list[str]:
        """The Helm releases whose uninstall has yet to delete the object."""
        return sorted({each.release for each in self._within_sight(ref, f"status={UNINSTALLING}")})

    def _within_sight(self, ref: Ref, selector: str) -> list[Revision]:
        for namespace in dict.fromkeys(("", ref.namespace)):
            try:
                found = self._revisions(namespace, selector)
            except ApiError as error:
                if error.status != 403:
                    raise
                continue
            # Somebody else's broken record must not hold up every release.
            for broken in (each for each in found if isinstance(each, GuardError)):
                self.session.note(str(broken))
            return [each for each in found if isinstance(each, Revision) and self._is_seen_to_list(each, ref)]
        self.session.note("you may not read Helm's records, so a release that lists an object goes unnoticed")
        return []

    def _is_seen_to_list(self, revision: Revision, ref: Ref) -> bool:
        try:
            return revision.lists(ref)
        except GuardError as error:
            self.session.note(str(error))
            return False

    def revisions_of(self, release: str, selector: str = "status") -> list[Revision]:
        namespace, _, name = instance_of(release).partition("/")
        found = self._revisions(namespace, f"name={name},{selector}")
        if not any(isinstance(each, GuardError) or each.release == release for each in found):
            found = self._stored_elsewhere(f"name={name},{selector}")
        if unreadable := next((each for each in found if isinstance(each, GuardError)), None):
            raise unreadable
        return [each for each in found if isinstance(each, Revision) and each.release == release]

    def _stored_elsewhere(self, selector: str) -> list[Revision | GuardError]:
        """helm-controller stores a release beside its HelmRelease, which may be in any namespace."""
        try:
            return [each for each in self._revisions("", selector) if isinstance(each, Revision)]
        except ApiError as error:
            if error.status != 403:
                raise
        self.session.note(
            "you may not read Helm's records in other namespaces, so one that is stored there goes unnoticed"
        )
        return []

    def require_no_pruner(self, ref: Ref, meta: Meta) -> None:
        """Raises an error, with the way on, if a former owner that still exists would prune the object."""
        for pruner in former_owners.former_pruners(self.tools, self.standing(ref, meta)):
            if owner_is_gone(self._ledgers, self.tools.of(pruner.owner), pruner.owner, False):
                continue
            if pruner.stopped_by(meta):
                how = f"upsert-guard settle {target(ref)}"
            elif pruner.keeps:
                how = annotate(ref, f"{pruner.keeps[0].name}={pruner.keeps[1]}")
            else:
                how = self.tools.require(pruner.owner).how_to_forget(ref)
            raise GuardError(
                f"{plain(pruner.owner)} would still prune it. Take it out of that source, and first: {how}"
            )
