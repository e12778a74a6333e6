"""The matchConditions by which the API server decides, with no call, what the guard must see."""

from upsert_guard.admission import cel
from upsert_guard.admission.cel import NEW, OLD, all_of, any_of, negate, quote
from upsert_guard.admission.tool_filter import OLD_OWNER, ToolFilter, id_by_name
from upsert_guard.policy import marks, scope
from upsert_guard.policy.deletes import CONTAINERS
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import NAMESPACE, Key
from upsert_guard.policy.scope import Policy

_MANAGER = "request.?options.?fieldManager.orValue('')"
_USER = "request.userInfo.username"
_IS_NAMESPACE = cel.is_kind([NAMESPACE])
_TERMINATING = f"has({OLD}.deletionTimestamp)"
_CONTROLLER = any_of(
    f"{_USER} in {cel.listing(scope.CONTROL_PLANE_USERS)}",
    f"{_USER}.startsWith({quote(scope.NODE_PREFIX)})",
    all_of(
        f"{_USER}.startsWith({quote(scope.CONTROLLER_PREFIX)})",
        f"{_USER}.substring({len(scope.CONTROLLER_PREFIX)}) in {cel.listing(scope.CONTROLLER_ACCOUNTS)}",
    ),
)
_JUDGED_KIND = negate(cel.is_kind(scope.UNJUDGED_KINDS))


def _absent_from(meta: str, entry: str, same_operation: bool = False) -> str:
    same = f"n.manager == {entry}.manager && !has(n.subresource)"
    return negate(cel.some_entry(meta, "n", same + (f" && n.operation == {entry}.operation" if same_operation else "")))


def _changed(keys: list[Key]) -> str:
    def changed_in(where: str) -> str:
        names = cel.listing(dict.fromkeys(key.name for key in keys if key.where == where))
        old, new = f"{OLD}.?{where}", f"{NEW}.?{where}"
        return f"({old} != {new} && {names}.exists(k, {old}[?k] != {new}[?k]))"

    return any_of(changed_in("annotations"), changed_in("labels"))


class Filters:
    """Each webhook gets a single expression, because the API server evaluates every condition of a webhook."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.tools = list(policy.tools)
        self.folders = [tool for tool in self.tools if tool.folds and not tool.markers]
        self.by_name = [pattern for tool in self.tools if not tool.by_marker for pattern in tool.managers]
        self.judged_writer = all_of(_JUDGED_KIND, negate(_CONTROLLER), f"{_USER} != {quote(policy.own_user)}")
        self.not_system = negate(all_of(_IS_NAMESPACE, f"{OLD}.name == 'kube-system'"))
        groups = cel.matches("g", policy.exempt_groups)
        self.exempt = any_of(
            cel.matches(_USER, policy.exempt_users),
            f"request.userInfo.?groups.orValue([]).exists(g, {groups})" if policy.exempt_groups else "",
        )

    def writes(self) -> str:
        """Every create or update that the policy could refuse, warn of or record."""
        marked = (cel.present(NEW, key) for key in (marks.OWNER, marks.INTENT, marks.PROTECTED))
        create = all_of("has(object.metadata)", any_of(cel.matches("m", self.by_name), *marked))
        claims = ((cel.matches("m", tool.managers), ToolFilter(tool).needs_judging()) for tool in self.tools)
        newcomers = cel.matches("f.manager", [pattern for tool in self.folders for pattern in tool.managers])
        lost = all_of(f"{OLD_OWNER} == ''", cel.matches("e.manager", self.by_name))
        folded = cel.some_entry(NEW, "f", all_of(newcomers, _absent_from(OLD, "f")))
        vanished = cel.some_entry(OLD, "e", all_of(_absent_from(NEW, "e", same_operation=True), any_of(lost, folded)))
        update = all_of(
            any_of(cel.choose(claims, "false"), _changed([*marks.LASTING, *self.policy.tools.marker_keys]), vanished),
            negate(_TERMINATING),
        )
        by_operation = cel.choose([("request.operation == 'CREATE'", create)], update)
        return all_of(cel.let("m", _MANAGER, by_operation), self.judged_writer)

    def closed_writes(self) -> str:
        """The claims that must fail when the guard cannot answer."""
        claims = ((cel.matches("m", tool.managers), ToolFilter(tool).must_fail_closed()) for tool in self.tools)
        return all_of(
            cel.let("m", _MANAGER, cel.choose(claims, self._foreign_fold())),
            negate(_TERMINATING),
            self.judged_writer,
            negate(self.exempt),
        )

    def _foreign_fold(self) -> str:
        folds = []
        for tool in self.folders:
            bare = [*(pattern for pattern in tool.managers if not pattern.wild), *tool.former_managers]
            own_creation = all_of(
                f"{OLD_OWNER} in ['', {quote(tool.name)}]", cel.some_entry(OLD, "e", cel.matches("e.manager", bare))
            )
            gone = all_of(cel.matches("e.manager", tool.folds), _absent_from(NEW, "e", same_operation=True))
            newcomer = all_of(
                cel.matches("f.manager", tool.managers),
                f"{OLD_OWNER} != {id_by_name(tool, 'f.manager')}" if not tool.narrows_by_fold else "",
                cel.some_entry(OLD, "e", gone),
                negate(own_creation),
            )
            folds.append(newcomer)
        return cel.some_entry(NEW, "f", all_of(_absent_from(OLD, "f"), any_of(*folds))) if folds else "false"

    def closed_deletes(self) -> str:
        """Whether a guarded delete must fail when the guard cannot answer."""
        override = f"{cel.value(OLD, marks.ALLOW_DELETE)}.trim() != ''"
        system = "request.?namespace.orValue('') == 'kube-system'"
        # The adoption record names its object, so even a copy of the marks is told without the guard.
        copied = all_of(
            f"{cel.value(OLD, marks.PROTECTED)} == 'adopted'",
            f"""{cel.value(OLD, marks.RECORD)}.startsWith('{{"v":1,')""",
            f"""!{cel.value(OLD, marks.RECORD)}.contains({OLD}.?namespace.orValue('') + '/' + {OLD}.name + '"')""",
            negate(cel.is_kind(CONTAINERS)),
        )
        return negate(any_of(override, _TERMINATING, _CONTROLLER, self.exempt, system, copied))

    def deletes(self, cluster_scoped: bool) -> str:
        """Deletes of protected objects, and those that cascade."""
        protected = f"{cel.value(OLD, marks.PROTECTED)} in {cel.listing(marks.PROTECTIONS)}"
        cascades = (
            all_of(cel.is_kind(CONTAINERS), negate(_TERMINATING)) if cluster_scoped and self.policy.cascades else ""
        )
        return all_of(any_of(protected, cascades), _JUDGED_KIND)

    def cluster_scope(self, modes: tuple[Mode, ...]) -> str:
        """Whether a cluster-scoped object is in one of these modes. A Namespace goes by its old labels."""
        meta = "(oldObject == null ? object : oldObject).metadata"
        label = cel.value(meta, marks.MODE)
        inherits = self.policy.mode in modes
        namespace = all_of(
            f"{meta}.?name.orValue('') != {quote(self.policy.namespace)}",
            negate(f"{label} in {cel.listing(mode for mode in Mode if mode not in modes)}")
            if inherits
            else f"{label} in {cel.listing(modes)}",
        )
        return any_of(negate(_IS_NAMESPACE), namespace) if inherits else all_of(_IS_NAMESPACE, namespace)
