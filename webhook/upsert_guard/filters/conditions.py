"""The matchConditions by which the API server decides, with no call, what the guard must see."""

from upsert_guard.filters import cel, deletes, requests
from upsert_guard.filters.cel import all_of, any_of, negate, quote
from upsert_guard.filters.requests import IS_NAMESPACE, JUDGED_KIND, TERMINATING
from upsert_guard.filters.writes import WriteFilter
from upsert_guard.policy import marks
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.scope import Policy


class Filters:
    """Each webhook gets a single expression, because the API server evaluates every condition of a webhook."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.writes = policy, WriteFilter(policy.tools)
        self.judged_writer = all_of(JUDGED_KIND, negate(requests.is_controller(policy.own_user)))
        self.not_system = negate(all_of(IS_NAMESPACE, f"{requests.NAME} == 'kube-system'"))
        self.exempt = requests.is_exempt(policy)

    def creates(self) -> str:
        return all_of(self.writes.creates(), self.judged_writer)

    def updates(self) -> str:
        return all_of(self.writes.updates(), negate(TERMINATING), self.judged_writer)

    def closed_updates(self) -> str:
        """The claims that must fail when the guard cannot answer. No controller writes under a tool's manager."""
        return all_of(self.writes.closed_updates(), negate(TERMINATING), JUDGED_KIND, negate(self.exempt))

    def deletes(self, cluster_scoped: bool) -> str:
        """Deletes of protected objects, and those that cascade."""
        cascades = deletes.cascades() if cluster_scoped and self.policy.cascades else ""
        return all_of("oldObject != null", any_of(deletes.is_labelled(), cascades), JUDGED_KIND)

    def closed_deletes(self) -> str:
        """Whether such a delete must fail when the guard cannot answer."""
        system = "request.?namespace.orValue('') == 'kube-system'"
        passes = (deletes.delete_allowed(), TERMINATING, requests.is_controller(), self.exempt, system)
        return negate(any_of(*passes, deletes.label_is_a_copy()))

    def cluster_scope(self, modes: tuple[Mode, ...]) -> str:
        """Whether a cluster-scoped object is in one of these modes. A Namespace goes by its old labels."""
        meta = "(oldObject == null ? object : oldObject).?metadata"
        label = cel.value(meta, marks.MODE)
        inherits = self.policy.mode in modes
        namespace = all_of(
            f"{meta}.?name.orValue('') != {quote(self.policy.namespace)}",
            negate(f"{label} in {cel.listing(mode for mode in Mode if mode not in modes)}")
            if inherits
            else f"{label} in {cel.listing(modes)}",
        )
        return any_of(negate(IS_NAMESPACE), namespace) if inherits else all_of(IS_NAMESPACE, namespace)
