"""The guard's own webhook configurations, as the cluster holds them."""

import base64
from typing import Any
from urllib.parse import urlsplit

from upsert_guard.cluster.client import MERGE_PATCH, Client
from upsert_guard.names import NAME

# Closed webhooks first: removing them in this order never leaves a refusal without its recorder.
PATHS = {
    kind: f"/apis/admissionregistration.k8s.io/v1/{kind.lower()}s/{NAME}"
    for kind in ("ValidatingWebhookConfiguration", "MutatingWebhookConfiguration")
}


class Registration:
    def __init__(self, client: Client, timeout: float = 5) -> None:
        self.client, self.timeout = client, timeout
        found = {kind: client.find(path, timeout) for kind, path in PATHS.items()}
        self.configurations = {kind: each for kind, each in found.items() if each}

    @property
    def webhooks(self) -> list[dict[str, Any]]:
        return [hook for each in self.configurations.values() for hook in each.get("webhooks") or ()]

    @property
    def created(self) -> str | None:
        """Since when the recorder has seen creates."""
        recorder = self.configurations.get("MutatingWebhookConfiguration")
        return recorder["metadata"]["creationTimestamp"] if recorder else None

    @property
    def namespace(self) -> str | None:
        services = (hook["clientConfig"].get("service") for hook in self.webhooks)
        return next((service["namespace"] for service in services if service), None)

    @property
    def hosts(self) -> set[str]:
        """The names that the API server expects in the serving certificate."""
        hosts = set()
        for target in (hook["clientConfig"] for hook in self.webhooks):
            service = target.get("service")
            hosts.add(f"{service['name']}.{service['namespace']}.svc" if service else urlsplit(target["url"]).hostname)
        return {host for host in hosts if host}

    @property
    def bundles(self) -> set[bytes]:
        return {base64.b64decode(hook["clientConfig"].get("caBundle", "")) for hook in self.webhooks}

    def publish(self, bundle: bytes) -> bool:
        """Sets caBundle, and nothing else, wherever it differs. Returns whether any did."""
        encoded, changed = base64.b64encode(bundle).decode(), False
        for kind, configuration in self.configurations.items():
            patch = [
                {"op": "add", "path": f"/webhooks/{index}/clientConfig/caBundle", "value": encoded}
                for index, hook in enumerate(configuration.get("webhooks") or ())
                if hook["clientConfig"].get("caBundle") != encoded
            ]
            if patch:
                # The version makes a replica with an outdated bundle lose.
                version = configuration["metadata"]["resourceVersion"]
                patch.append({"op": "replace", "path": "/metadata/resourceVersion", "value": version})
                self.client.send(
                    "PATCH", PATHS[kind], patch, content="application/json-patch+json", timeout=self.timeout
                )
                changed = True
        return changed

    def withdraw(self) -> None:
        """Leaves the configurations empty. The guard may not delete them."""
        for kind in self.configurations:
            self.client.send("PATCH", PATHS[kind], {"webhooks": None}, content=MERGE_PATCH, timeout=self.timeout)
