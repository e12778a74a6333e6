"""A Lease by which replicas show that they are alive. It is read for changes, so no two clocks are ever compared."""

from datetime import UTC, datetime

from upsert_guard.cluster.client import MERGE_PATCH, ApiError, Client
from upsert_guard.names import manifest


class Heartbeat:
    def __init__(self, client: Client, namespace: str, name: str, identity: str) -> None:
        self.client, self.namespace, self.name, self.identity = client, namespace, name, identity
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._last: object = None

    def beat(self) -> None:
        spec = {"holderIdentity": self.identity, "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
        try:
            self.client.send("PATCH", f"{self._collection}/{self.name}", {"spec": spec}, content=MERGE_PATCH, timeout=5)
        except ApiError as error:
            if error.status != 404:
                raise
            lease = manifest("coordination.k8s.io/v1", "Lease", self.name, self.namespace, spec=spec)
            self.client.send("POST", self._collection, lease, timeout=5)

    def another_has_beaten(self) -> bool:
        """Since this was last asked."""
        spec = (self.client.find(f"{self._collection}/{self.name}", timeout=5) or {}).get("spec", {})
        last, self._last = self._last, spec
        return bool(spec != last and spec.get("holderIdentity", self.identity) != self.identity)
