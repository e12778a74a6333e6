"""Flux's kustomize-controller and the Flux Operator. Each Kustomization or ResourceSet is an instance."""

from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.objects import BEFORE_FIRST_APPLY, Key
from upsert_guard.policy.patterns import matches, patterns
from upsert_guard.policy.tools.tool import CONSENT_IN_GIT, Encounter, Tool, ToolMarker

_OPERATOR_KEEPS = Key("annotations", "fluxcd.controlplane.io/prune"), "disabled"
_ACCOUNTS = patterns("system:serviceaccount:*:kustomize-controller", "system:serviceaccount:*:flux-operator")
# On Azure, both kustomize-controller and helm-controller impersonate this account.
APPLIER = "system:serviceaccount:*:flux-applier"


def owner_labels(group: str, kind: str = "", keeps: tuple[Key, str] | None = None) -> ToolMarker:
    """The marker of each program that applies with Flux's library."""
    keys = Key("labels", f"{group}/namespace"), Key("labels", f"{group}/name")
    return ToolMarker(keys, keeps=keeps, instance_kind=kind)


def _was_bootstrapped(tool: Tool, encounter: Encounter) -> bool:
    """`flux bootstrap` applies Flux's own objects, for a Kustomization to manage from then on."""
    installed = any(entry.is_apply and matches(tool.installers, entry.manager) for entry in encounter.old.entries)
    return installed and encounter.owner == NOBODY


FLUX = Tool(
    "flux",
    patterns("kustomize-controller", "flux-operator"),
    markers=(
        owner_labels("kustomize.toolkit.fluxcd.io", "Kustomization"),
        owner_labels("resourceset.fluxcd.controlplane.io", "ResourceSet", _OPERATOR_KEEPS),
        owner_labels("fluxcd.controlplane.io", "FluxInstance", _OPERATOR_KEEPS),
    ),
    folds=patterns("kubectl", "kubectl*", BEFORE_FIRST_APPLY, "kustomize-controller", "helm", "flux"),
    installers=patterns("flux"),
    users=(*_ACCOUNTS, *patterns(APPLIER)),
    own_accounts=_ACCOUNTS,
    own_groups=("kustomize.toolkit.fluxcd.io", "fluxcd.controlplane.io"),
    moves=True,
    has_lists=True,
    leave="Remove it from the Kustomization.",
    advice=(
        "To only add fields, annotate a partial manifest with "
        "upsert-guard.io/intent=patch, kustomize.toolkit.fluxcd.io/ssa=merge and "
        f"kustomize.toolkit.fluxcd.io/prune=disabled. {CONSENT_IN_GIT}"
    ),
    keeps=(Key("annotations", "kustomize.toolkit.fluxcd.io/prune"), "disabled"),
    is_own_object=_was_bootstrapped,
)
