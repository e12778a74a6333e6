"""The tools that are off until the profile, or their own key, turns them on.

All but the last prune what has their marker, as Flux does. So a move between two of their instances must pass.
"""

from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.objects import BEFORE_FIRST_APPLY, Key
from upsert_guard.policy.patterns import patterns
from upsert_guard.policy.tools.flux import owner_labels
from upsert_guard.policy.tools.tool import CONSENT_IN_GIT, Encounter, Tool, ToolMarker

_COMPOSITE = Key("labels", "crossplane.io/composite")


def _is_the_composites_child(_tool: Tool, encounter: Encounter) -> bool:
    """It was composed before Crossplane applied server-side, or has been restored."""
    old, new = encounter.old, encounter.new
    if encounter.owner != NOBODY:
        return False
    before, after = ({each.uid for each in meta.owner_references or () if each.controller} for meta in (old, new))
    return before == after if before else bool(old.get(_COMPOSITE)) and old.get(_COMPOSITE) == new.get(_COMPOSITE)


KAPP = Tool(
    "kapp",
    patterns("kapp"),
    markers=(ToolMarker((Key("labels", "kapp.k14s.io/app"),)),),
    # It names no field manager, so the API server records the program's name.
    other_names=patterns("kapp"),
    moves=True,
    leave="Remove it from the app.",
    advice=CONSENT_IN_GIT,
    keeps=(Key("annotations", "kapp.k14s.io/delete-strategy"), "orphan"),
)
TIMONI = Tool(
    "timoni",
    patterns("timoni"),
    markers=(owner_labels("instance.timoni.sh"),),
    folds=patterns("kubectl", "kubectl*", BEFORE_FIRST_APPLY, "helm"),
    moves=True,
    leave="Remove it from the module.",
    advice=CONSENT_IN_GIT,
    keeps=(Key("annotations", "action.timoni.sh/prune"), "disabled"),
)
KRO = Tool(
    "kro",
    patterns("kro.run/applyset"),
    markers=(
        ToolMarker((Key("labels", "kro.run/instance-namespace"), Key("labels", "kro.run/instance-name"))),
        ToolMarker((Key("labels", "kro.run/instance-name"),)),
    ),
    moves=True,
    # In 0.8, an instance's delete goes by the names in its graph.
    deletes_when_refused=True,
    advice=f"To only read it, make it an externalRef. {CONSENT_IN_GIT}",
    forget="make it an externalRef, and remove its label applyset.kubernetes.io/part-of",
)
CONFIG_SYNC = Tool(
    "configsync",
    patterns("configsync.gke.io"),
    markers=(ToolMarker((Key("annotations", "config.k8s.io/owning-inventory"),)),),
    users=patterns(*(f"system:serviceaccount:config-management-system:{each}-reconciler*" for each in ("root", "ns"))),
    own_groups=("configsync.gke.io", "kpt.dev"),
    moves=True,
    leave="Remove it from the source.",
    advice=CONSENT_IN_GIT,
    keeps=(Key("annotations", "client.lifecycle.config.k8s.io/deletion"), "detach"),
)
TANKA = Tool(
    "tanka",
    patterns("tanka"),
    markers=(ToolMarker((Key("labels", "tanka.dev/environment"),)),),
    marker_optional=True,
    moves=True,
    # `tk diff` is a dry run, and `tk delete` goes by the names in the environment.
    warn_on_dry_run=True,
    deletes_when_refused=True,
    leave="Remove it from the environment.",
    advice=CONSENT_IN_GIT,
    forget="take it out of the environment, and remove its label tanka.dev/environment",
)
COMPOSITION = Tool(
    "composition",
    patterns("apiextensions.crossplane.io/composed/*"),
    # Crossplane lists the object before it applies, and then stops at a listed one that it has not marked.
    advice=(
        "Give it another name in the composition, or consent. Either way, then take it out of the composite's "
        f"resourceRefs. {CONSENT_IN_GIT}"
    ),
    forget="take it out of the composite's resourceRefs, and remove its ownerReference",
    is_own_object=_is_the_composites_child,
)
OPTIONAL = (KAPP, TIMONI, KRO, CONFIG_SYNC, TANKA, COMPOSITION)
