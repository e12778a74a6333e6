"""Terraform's and OpenTofu's Kubernetes provider. A workspace is an instance if it names its own field manager."""

from upsert_guard.policy.ids import NOBODY
from upsert_guard.policy.patterns import Pattern, patterns
from upsert_guard.policy.tools.tool import Encounter, Tool


def _was_made_as_typed(tool: Tool, encounter: Encounter) -> bool:
    """One configuration has a `kubernetes_config_map_v1`, and a `kubernetes_config_map_v1_data` that fills it."""
    return encounter.owner == NOBODY and tool.made_as_typed(encounter.old)


TERRAFORM = Tool(
    "terraform",
    (
        Pattern("terraform", ignore_case=True),
        Pattern("terraform-", wild=True, ignore_case=True, unless="terraform-provider-"),
    ),
    # Typed resources, and providers such as that of `helm_release`.
    unjudged_names=patterns("HashiCorp", "terraform-provider-*"),
    typed_managers=("HashiCorp",),
    hides_marks=(
        "a typed Terraform resource shows the guard's marks in every plan, unless its provider has "
        'ignore_labels and ignore_annotations set to ["^upsert-guard[.]io/"] before the next apply'
    ),
    rejects_annotations=True,
    patches_metadata=True,
    advice="",
    back_out="To back out of an import, run `terraform state rm`, and only then take its block out.",
    forget="run `terraform state rm`, or use a removed block with destroy = false",
    is_own_object=_was_made_as_typed,
)
