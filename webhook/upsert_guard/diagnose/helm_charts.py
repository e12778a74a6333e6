"""Finds the HelmCharts whose release k3s's Helm controller could leave uninstalled.

After a failed upgrade it uninstalls the release and installs it again. An uninstall that is refused an object deletes
all the others and fails, so the install never comes.
"""

from collections.abc import Iterator
from contextlib import suppress

import msgspec

from upsert_guard.diagnose.doctor import Check
from upsert_guard.errors import GuardError
from upsert_guard.helm import forecast
from upsert_guard.policy.ids import owner_id
from upsert_guard.policy.messages.text import first_few, plain
from upsert_guard.policy.objects import Meta
from upsert_guard.policy.tools.helm import HELM
from upsert_guard.policy.verdict import Outcome
from upsert_guard.preflight.check import Preflight

GROUP, KIND = "helm.cattle.io", "HelmChart"
_DEFAULT = "reinstall"


class _Spec(msgspec.Struct, rename="camel"):
    target_namespace: str = ""
    failure_policy: str = ""


class _Chart(msgspec.Struct):
    metadata: Meta
    spec: _Spec = msgspec.field(default_factory=_Spec)


class _Charts(msgspec.Struct):
    items: list[_Chart] | None = None


def _listed(preflight: Preflight, kind: str) -> dict[tuple[str, str], _Spec]:
    resource = preflight.discovery.of_kind(GROUP, kind)
    charts = preflight.client.read(resource.path(), _Charts).items if resource else None
    return {(each.metadata.namespace, each.metadata.name): each.spec for each in charts or ()}


def reinstalled(preflight: Preflight) -> Iterator[Check]:
    # A HelmChartConfig overrides the HelmChart of the same name.
    overrides = _listed(preflight, f"{KIND}Config")
    for (namespace, name), spec in _listed(preflight, KIND).items():
        if (overrides.get((namespace, name), spec).failure_policy or spec.failure_policy or _DEFAULT) != _DEFAULT:
            continue
        with suppress(GuardError):  # It has no release yet.
            results = forecast.of_uninstall(
                preflight, owner_id(HELM.name, f"{spec.target_namespace or namespace}/{name}")
            )
            if refused := [str(each.ref) for each in results if each.answer.outcome is Outcome.DENIED]:
                detail = (
                    f"{KIND} {plain(namespace)}/{plain(name)} is uninstalled after a failure, and would stay so, since "
                    f"it may not delete {first_few(refused, 3)}. Give it `failurePolicy: retry`"
                )
                yield Check("helm-charts", "warning", detail)
