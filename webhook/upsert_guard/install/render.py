"""A whole installation, in an order in which it is safe both to apply and to delete."""

from collections.abc import Iterable
from typing import Any

import msgspec
import yaml

from upsert_guard.config.compile import build_policy
from upsert_guard.config.dump import dump
from upsert_guard.config.schema import Config
from upsert_guard.filters import webhooks
from upsert_guard.install import rbac, workload
from upsert_guard.names import DEFAULT_IMAGE, NAME, Manifest, manifest

# The chart replaces this with the release's namespace.
CHART_NAMESPACE = "release-namespace-placeholder"


def installation(config: Config, image: str = DEFAULT_IMAGE, url: str = "", ca: bytes = b"") -> list[Manifest]:
    """With a URL the guard runs outside the cluster, and needs no workload there."""
    access = [each for role in rbac.roles(config, not ca) for each in rbac.objects(role, config.namespace)]
    return [
        # `kubectl delete -f` keeps this order, and the Namespace cannot go before the webhooks have.
        *webhooks.configurations(build_policy(config), url, ca),
        *(each for each in access if "namespace" not in each["metadata"]),
        workload.namespace(config),
        manifest("v1", "ServiceAccount", NAME, config.namespace),
        *(each for each in access if "namespace" in each["metadata"]),
        *([] if url else workload.objects(config, image)),
    ]


def chart_values(config: Config) -> Manifest:
    """Helm cannot write CEL, so the chart takes the webhooks ready-made, for every mode."""
    by_mode = {}
    for mode in type(config.mode):
        policy = build_policy(msgspec.structs.replace(config, mode=mode, namespace=CHART_NAMESPACE))
        by_mode[str(mode)] = webhooks.plan(policy)
    settings = {key: value for key, value in dump(config).items() if key not in ("mode", "namespace", "roles")}
    filtered = {key: settings[key] for key in ("tools", "exempt", "cascade", "deletes", "protect") if key in settings}
    return {
        "mode": str(config.mode),
        "config": settings,
        "roles": {"list": config.roles.list, "patch": config.roles.patch},
        "generated": {"for": filtered, "webhooks": by_mode},
    }


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


class _SharingDumper(yaml.SafeDumper):
    """Writes each long expression once, and an alias wherever it recurs."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self._texts: dict[str, str] = {}

    def represent_data(self, data: Any) -> yaml.Node:
        return super().represent_data(self._texts.setdefault(data, data) if isinstance(data, str) else data)

    def ignore_aliases(self, data: Any) -> bool:
        return not (isinstance(data, str) and len(data) > 200)


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    style = "|" if "\n" in text else ">" if len(text) > 200 else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _text)
_SharingDumper.add_representer(str, _text)


def to_yaml(documents: Iterable[Manifest], share_expressions: bool = False) -> str:
    dumper = _SharingDumper if share_expressions else _Dumper
    return yaml.dump_all(documents, Dumper=dumper, sort_keys=False, width=110)
