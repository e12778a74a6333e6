"""One of the guard's own Leases. Its replicas share small state in them, since the guard never judges that kind."""

from datetime import UTC, datetime
from functools import partial

from upsert_guard.cluster.client import MERGE_PATCH, ApiError, Client
from upsert_guard.names import Manifest, manifest

_SECONDS = 5


def renewal(holder: str) -> Manifest:
    """A Lease's spec, as of now."""
    return {"holderIdentity": holder, "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}


class Lease:
    def __init__(self, client: Client, namespace: str, name: str) -> None:
        self.client, self.namespace, self.name = client, namespace, name
        self.collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._path = f"{self.collection}/{name}"

    def __str__(self) -> str:
        return f"the Lease {self.namespace}/{self.name}"

    def _blank(self) -> Manifest:
        return manifest("coordination.k8s.io/v1", "Lease", self.name, self.namespace)

    def read(self, seconds: float = _SECONDS) -> Manifest:
        """A blank one if there is none yet. It always has annotations and a spec."""
        found = self.client.find(self._path, timeout=seconds) or self._blank()
        found["metadata"].setdefault("annotations", {})
        found.setdefault("spec", {})
        return found

    def save(self, lease: Manifest) -> Manifest:
        """Fails with the status 409 if another replica has written it since it was read."""
        method, path = ("PUT", self._path) if "uid" in lease["metadata"] else ("POST", self.collection)
        return self.client.call(method, path, lease, timeout=_SECONDS)

    def renew(self, holder: str) -> None:
        """Whoever held it."""
        self.merge({"spec": renewal(holder)})

    def merge(self, change: Manifest, seconds: float = _SECONDS) -> None:
        """Applies a merge patch, which no other replica's write can make fail. It makes the Lease if there is none."""
        patch = partial(self.client.send, "PATCH", self._path, change, content=MERGE_PATCH, timeout=seconds)
        try:
            patch()
        except ApiError as error:
            if error.status != 404:
                raise
            self._create(seconds)
            patch()

    def _create(self, seconds: float) -> None:
        try:
            self.client.send("POST", self.collection, self._blank(), timeout=seconds)
        except ApiError as error:
            if error.status != 409:  # Otherwise another replica was first.
                raise
