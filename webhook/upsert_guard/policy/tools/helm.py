"""Helm, and the programs that are known to contain it. Each release is an instance."""

from upsert_guard.policy.ids import NOBODY, instance_of
from upsert_guard.policy.objects import CRD, NAMESPACE, Key
from upsert_guard.policy.patterns import patterns
from upsert_guard.policy.tools.flux import APPLIER
from upsert_guard.policy.tools.tool import Encounter, Tool, ToolMarker

# Terraform's provider writes under its binary's name, which ends in its version.
_MANAGERS = patterns("helm", "helm-controller", "terraform-provider-helm", "terraform-provider-helm*")
KEEP = Key("annotations", "helm.sh/resource-policy")


def _is_the_releases_namespace(tool: Tool, encounter: Encounter) -> bool:
    """`--create-namespace` makes it with no marker, and the chart may list it too."""
    ref = encounter.ref
    is_home = ref.type == NAMESPACE and instance_of(encounter.claimant).startswith(f"{ref.name}/")
    return is_home and encounter.owner == NOBODY and encounter.sole_writer == tool.name


HELM = Tool(
    "helm",
    _MANAGERS,
    markers=(
        ToolMarker(
            (Key("annotations", "meta.helm.sh/release-namespace"), Key("annotations", "meta.helm.sh/release-name"))
        ),
    ),
    users=patterns("system:serviceaccount:*:helm-controller", APPLIER),
    folds=_MANAGERS,
    embeddable=True,
    mistaken_ids=patterns("terraform:provider-helm", "terraform:provider-helm*"),
    hook_key=Key("annotations", "helm.sh/hook"),
    unmarked_kinds=(NAMESPACE, CRD),
    own_groups=("helm.toolkit.fluxcd.io", "source.toolkit.fluxcd.io"),
    deletes_when_refused=True,
    leave=(
        "If a failed revision lists it, run `upsert-guard settle {target}`. "
        "Then rename it in the chart or leave it out."
    ),
    advice="",
    forget="annotate it with helm.sh/resource-policy=keep, or in an uninstall `upsert-guard settle {target}`",
    keeps=(KEEP, "keep"),
    is_own_object=_is_the_releases_namespace,
)
