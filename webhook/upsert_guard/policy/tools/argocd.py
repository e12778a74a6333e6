"""Argo CD. Each Application is an instance."""

from upsert_guard.policy import marks
from upsert_guard.policy.ids import NOBODY, instance_of, owner_id, tool_of
from upsert_guard.policy.objects import BEFORE_FIRST_APPLY, CRD, NAME_LABEL, NAMESPACE, Key
from upsert_guard.policy.patterns import matches, patterns
from upsert_guard.policy.tools.tool import CONSENT_IN_GIT, Encounter, Tool, ToolMarker

_INSTALLATION = Key("annotations", "argocd.argoproj.io/installation-id")
SYNC_OPTIONS = Key("annotations", "argocd.argoproj.io/sync-options")
# Argo CD's operator puts the name of its resource in front.
_ACCOUNTS = patterns("system:serviceaccount:*argocd-application-controller")
# `argocd cluster add` makes this one. What people do in Argo CD's own interface comes under it too.
_REMOTE = patterns("system:serviceaccount:kube-system:argocd-manager")
_MAKERS = (BEFORE_FIRST_APPLY, *marks.CREATORS)


def _is_own_object(tool: Tool, encounter: Encounter) -> bool:
    if encounter.owner == NOBODY:
        return _was_made_by_auth_reconcile(tool, encounter) or _is_a_namespace_that_it_made(tool, encounter)
    return _only_gains_an_installation_id(encounter)


def _was_made_by_auth_reconcile(tool: Tool, encounter: Encounter) -> bool:
    """That step makes a Role under kubectl's name, with the Application's label, just before the apply."""
    entries = encounter.old.entries
    by_kubectl = bool(entries) and all(matches(tool.libraries, each.manager) and not each.is_apply for each in entries)
    return by_kubectl and tool.instance_on(encounter.ref, encounter.old) == instance_of(encounter.claimant) != ""


def _is_a_namespace_that_it_made(tool: Tool, encounter: Encounter) -> bool:
    """`CreateNamespace=true` makes one with no marker."""
    entries = encounter.old.entries
    # A create is credited with the label that the API server adds. An apply is not, so any could have made it.
    creators = [each for each in entries if each.lists(NAME_LABEL) and not each.is_apply]
    candidates = creators or [each for each in entries if each.is_apply or each.manager in _MAKERS]
    made_it = bool(candidates) and all(matches(tool.managers, each.manager) for each in candidates)
    return encounter.ref.type == NAMESPACE and made_it


def _only_gains_an_installation_id(encounter: Encounter) -> bool:
    """With the id `eu`, `argocd:apps` becomes `argocd:eu/apps`. Every Application is renamed, and nothing moves."""
    old, owner = encounter.old, encounter.owner
    renamed = owner_id(tool_of(owner), f"{encounter.new.get(_INSTALLATION)}/{instance_of(owner)}")
    return not old.get(marks.OWNER) and not old.get(_INSTALLATION) and renamed == encounter.claimant


ARGOCD = Tool(
    "argocd",
    patterns("argocd-controller"),
    markers=(
        ToolMarker((Key("annotations", "argocd.argoproj.io/tracking-id"),), ":", _INSTALLATION, names_object=True),
        # Argo CD's Helm chart tracks by this label, and Argo CD's own default is the next.
        ToolMarker((Key("labels", "argocd.argoproj.io/instance"),), scope=_INSTALLATION),
        ToolMarker((Key("labels", "app.kubernetes.io/instance"),), scope=_INSTALLATION, shared=True),
    ),
    other_names=patterns("argocd-application-controller"),
    libraries=patterns("kubectl"),
    users=(*_ACCOUNTS, *_REMOTE),
    own_accounts=_ACCOUNTS,
    folds=patterns("kubectl-client-side-apply", "argocd-controller"),
    unmarked_kinds=(NAMESPACE, CRD),
    never_marks=(CRD,),
    own_groups=("argoproj.io",),
    moves=True,
    has_lists=True,
    lists_ahead=True,
    warn_on_dry_run=True,
    leave="Remove it from the Application.",
    advice=(
        "To only add fields, annotate a partial manifest with "
        "upsert-guard.io/intent=patch and "
        f"argocd.argoproj.io/sync-options=ServerSideApply=true,Prune=false,Delete=false. {CONSENT_IN_GIT}"
    ),
    keeps=(SYNC_OPTIONS, "Prune=false,Delete=false"),
    is_own_object=_is_own_object,
)
