"""The matchConditions by which the API server decides, with no call, what the guard must see."""

from upsert_guard.admission import cel
from upsert_guard.admission.cel import OLD, all_of, any_of, negate, quote
from upsert_guard.admission.write_filter import WriteFilter
from upsert_guard.policy import marks, scope
from upsert_guard.policy.deletes import CONTAINERS
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import NAMESPACE
from upsert_guard.policy.scope import Policy

_USER = "request.userInfo.?username.orValue('')"
_IS_NAMESPACE = cel.is_kind([NAMESPACE])
_TERMINATING = f"has({OLD}.deletionTimestamp)"
_JUDGED_KIND = negate(cel.is_kind(scope.UNJUDGED_KINDS))
_LABEL, _RECORD = cel.value(OLD, marks.PROTECTED), cel.value(OLD, marks.RECORD)
_NAME = f"{OLD}.?name.orValue('')"
_SETTER = cel.lists("e", marks.PROTECTED)
# As `marks.protection`: a copied label must block nothing, also while the guard is down.
# What is too long to tell counts as a copy here, which leaves it to the open webhook.
_COPIED = all_of(
    any_of(
        all_of(
            f"{_LABEL} == 'adopted'",
            f"""{_RECORD}.startsWith('{{"v":1,')""",
            any_of(
                cel.too_long(_RECORD, _NAME),
                f"""!{_RECORD}.contains({OLD}.?namespace.orValue('') + '/' + {_NAME} + '"')""",
            ),
        ),
        all_of(
            f"{_RECORD} == ''",
            f"({_LABEL} != 'manual' || has({OLD}.ownerReferences))",
            any_of(
                f"size({cel.entries(OLD)}) > {cel.MOST_ENTRIES}",
                all_of(
                    cel.some_entry(cel.entries(OLD), _SETTER),
                    negate(
                        cel.some_entry(
                            cel.entries(OLD), f"{cel.MANAGER_OF_E} in {cel.listing(marks.LABEL_SETTERS)} && {_SETTER}"
                        )
                    ),
                ),
            ),
        ),
    ),
    negate(cel.is_kind(CONTAINERS)),
)


def _is_controller(*also: str) -> str:
    accounts = f"{quote(' '.join(scope.CONTROLLER_ACCOUNTS))}.split(' ')"
    known = any_of(
        f"u in {cel.listing([*scope.CONTROL_PLANE_USERS, *also])}",
        f"u.startsWith({quote(scope.NODE_PREFIX)})",
        f"u.startsWith({quote(scope.CONTROLLER_PREFIX)}) && u.substring({len(scope.CONTROLLER_PREFIX)}) in {accounts}",
    )
    return cel.let("u", _USER, known)


class Filters:
    """Each webhook gets a single expression, because the API server evaluates every condition of a webhook."""

    def __init__(self, policy: Policy) -> None:
        self.policy, self.writes = policy, WriteFilter(policy.tools)
        self.judged_writer = all_of(_JUDGED_KIND, negate(_is_controller(policy.own_user)))
        self.not_system = negate(all_of(_IS_NAMESPACE, f"{_NAME} == 'kube-system'"))
        # Only closed webhooks ask. A user with too many groups to tell goes to the open one, and is judged there.
        self.exempt = any_of(
            cel.any_may_fit(f"[{_USER}]", policy.exempt_users),
            cel.any_may_fit("request.userInfo.?groups.orValue([])", policy.exempt_groups),
        )

    def creates(self) -> str:
        return all_of(self.writes.creates(), self.judged_writer)

    def updates(self) -> str:
        return all_of(self.writes.updates(), negate(_TERMINATING), self.judged_writer)

    def closed_updates(self) -> str:
        """The claims that must fail when the guard cannot answer. No controller writes under a tool's manager."""
        return all_of(self.writes.closed_updates(), negate(_TERMINATING), _JUDGED_KIND, negate(self.exempt))

    def closed_deletes(self) -> str:
        """Whether a guarded delete must fail when the guard cannot answer."""
        override = f"{cel.value(OLD, marks.ALLOW_DELETE)}.trim() != ''"
        system = "request.?namespace.orValue('') == 'kube-system'"
        return negate(any_of(override, _TERMINATING, _is_controller(), self.exempt, system, _COPIED))

    def deletes(self, cluster_scoped: bool) -> str:
        """Deletes of protected objects, and those that cascade."""
        protected = f"{_LABEL} in {cel.listing(marks.PROTECTIONS)}"
        cascades = (
            all_of(cel.is_kind(CONTAINERS), negate(_TERMINATING)) if cluster_scoped and self.policy.cascades else ""
        )
        return all_of("oldObject != null", any_of(protected, cascades), _JUDGED_KIND)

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
        return any_of(negate(_IS_NAMESPACE), namespace) if inherits else all_of(_IS_NAMESPACE, namespace)
