"""Whom and what the guard judges."""

from datetime import timedelta

import msgspec

from upsert_guard.policy.ledger import Ledgers, no_ledgers
from upsert_guard.policy.marks import Mode, namespace_mode
from upsert_guard.policy.object_rules import ConsentRule, ProtectRule
from upsert_guard.policy.objects import NAMESPACE, Lookup, Meta, Ref, User
from upsert_guard.policy.patterns import Pattern, matches
from upsert_guard.policy.tools.catalog import Catalog
from upsert_guard.policy.tools.users import Bindings
from upsert_guard.policy.verdict import Family

NODE_PREFIX = "system:node:"
CONTROLLER_PREFIX = "system:serviceaccount:kube-system:"
CONTROLLER_MANAGER, COLLECTOR = "system:kube-controller-manager", f"{CONTROLLER_PREFIX}generic-garbage-collector"
CONTROL_PLANE_USERS = ("system:apiserver", CONTROLLER_MANAGER, "system:kube-scheduler")
# Named one by one: deployment tools are often installed in kube-system too, and they must be judged.
CONTROLLER_ACCOUNTS = (
    "attachdetach-controller",
    "bootstrap-signer",
    "certificate-controller",
    "clusterrole-aggregation-controller",
    "cronjob-controller",
    "daemon-set-controller",
    "deployment-controller",
    "device-taint-eviction-controller",
    "disruption-controller",
    "endpoint-controller",
    "endpointslice-controller",
    "endpointslicemirroring-controller",
    "ephemeral-volume-controller",
    "expand-controller",
    "generic-garbage-collector",
    "horizontal-pod-autoscaler",
    "job-controller",
    "kube-apiserver-serving-clustertrustbundle-publisher",
    "legacy-service-account-token-cleaner",
    "namespace-controller",
    "node-controller",
    "persistent-volume-binder",
    "pod-garbage-collector",
    "podcertificaterequestcleaner",
    "pv-protection-controller",
    "pvc-protection-controller",
    "replicaset-controller",
    "replication-controller",
    "resource-claim-controller",
    "resourcequota-controller",
    "root-ca-cert-publisher",
    "route-controller",
    "selinux-warning-controller",
    "service-account-controller",
    "service-cidrs-controller",
    "service-controller",
    "statefulset-controller",
    "storage-version-garbage-collector",
    "storage-version-migrator-controller",
    "token-cleaner",
    "ttl-after-finished-controller",
    "ttl-controller",
    "validatingadmissionpolicy-status-controller",
    "volumeattributesclass-protection-controller",
)
_CONTROLLERS = frozenset((*CONTROL_PLANE_USERS, *(CONTROLLER_PREFIX + name for name in CONTROLLER_ACCOUNTS)))

# The cluster's heartbeat must never wait for a webhook.
UNJUDGED_KINDS = (("", "Event"), ("", "Node"), ("coordination.k8s.io", "Lease"), ("events.k8s.io", "Event"))
# The API server calls no webhook for these.
_BEYOND_ADMISSION = frozenset(
    ("admissionregistration.k8s.io", f"{stage}{kind}")
    for stage in ("Mutating", "Validating")
    for kind in ("WebhookConfiguration", "AdmissionPolicy", "AdmissionPolicyBinding")
)


def is_controller(user: User) -> bool:
    return user.username in _CONTROLLERS or user.username.startswith(NODE_PREFIX)


def judges_kind(group: str, kind: str) -> bool:
    return (group, kind) not in UNJUDGED_KINDS and (group, kind) not in _BEYOND_ADMISSION


def may_judge(name: str) -> bool:
    """For `Kind` or `Kind.group`. Without a group, it is taken to mean Kubernetes' own kind of that name."""
    return all(name not in (kind, f"{kind}.{group}") for group, kind in (*UNJUDGED_KINDS, *_BEYOND_ADMISSION))


def mode_of(ref: Ref, meta: Meta, around: Mode) -> Mode:
    """`around` is the mode of the object's namespace, or the cluster's. A Namespace itself goes by its own label."""
    return namespace_mode(meta, around) if ref.type == NAMESPACE else around


def unjudged_namespaces(own: str) -> tuple[str, ...]:
    return own, "kube-node-lease"


class Policy(msgspec.Struct, frozen=True):
    tools: Catalog
    mode: Mode = Mode.ENFORCE
    namespace: str = "upsert-guard"
    exempt_users: tuple[Pattern, ...] = ()
    exempt_groups: tuple[Pattern, ...] = ()
    cascades: bool = True
    foreign: Mode = Mode.WARN
    # The mode of `foreign` where the user leaves no doubt which tool deletes.
    foreign_when_certain: Mode = Mode.ENFORCE
    shared: Mode = Mode.WARN
    hand_made: Mode = Mode.WARN
    sweeping: Mode = Mode.WARN
    captures: Mode = Mode.WARN
    bindings: Bindings = Bindings()
    protect: tuple[ProtectRule, ...] = ()
    consent: tuple[ConsentRule, ...] = ()
    throwaway: tuple[Pattern, ...] = ()
    settle_after: timedelta = timedelta(hours=24)
    # Whether the guard may write marks on objects.
    recorder: bool = True
    service_account: str = "upsert-guard"
    hold_prunes: bool = True
    requires_role: bool = False
    ledgers: Ledgers = no_ledgers
    look_up: Lookup = lambda ref: None

    @property
    def own_user(self) -> str:
        return f"system:serviceaccount:{self.namespace}:{self.service_account}"

    @property
    def unjudged_namespaces(self) -> tuple[str, ...]:
        return unjudged_namespaces(self.namespace)

    def is_home(self, ref: Ref) -> bool:
        return ref.type == NAMESPACE and ref.name == self.namespace

    @property
    def delete_modes(self) -> dict[Family, Mode]:
        """The rules that have a mode of their own. Each one's key is `deletes.` and its name."""
        return {
            Family.FOREIGN: self.foreign,
            Family.SHARED: self.shared,
            Family.HAND_MADE: self.hand_made,
            Family.SWEEPING: self.sweeping,
            Family.CAPTURES: self.captures,
        }

    @property
    def counts_owners(self) -> bool:
        """Whether a rule needs to know whose the objects in a Namespace or CRD are."""
        return self.shared is not Mode.OFF or self.hand_made is not Mode.OFF

    def is_throwaway(self, ref: Ref) -> bool:
        """Of a Namespace, or of an object in one."""
        return ref.counts_in != self.namespace and matches(self.throwaway, ref.counts_in)

    def protect_rule(self, ref: Ref, meta: Meta) -> ProtectRule | None:
        return next((rule for rule in self.protect if rule.covers(ref, meta)), None)

    def judges(self, ref: Ref) -> bool:
        if ref.type == NAMESPACE:
            return not self.is_home(ref)
        return judges_kind(ref.group, ref.kind) and ref.namespace not in self.unjudged_namespaces

    def embedded_in(self, manager: str) -> "Policy":
        return msgspec.structs.replace(self, tools=self.tools.embedded_in(manager))

    def consulting(self, ledgers: Ledgers, look_up: Lookup | None = None) -> "Policy":
        """The policy for one request or command, which reads each tool's lists at most once."""
        return msgspec.structs.replace(self, ledgers=ledgers, look_up=look_up or self.look_up)

    def exempts(self, user: User) -> bool:
        if self.exempt_users and matches(self.exempt_users, user.username):
            return True
        return bool(self.exempt_groups) and any(matches(self.exempt_groups, group) for group in user.groups)
