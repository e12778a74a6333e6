"""A thin client that sends exactly the request a test asks for."""

import copy
import json
import re
from dataclasses import dataclass
from urllib.parse import urlencode

import urllib3

CLUSTER_SCOPED = {
    "APIService",
    "ClusterRole",
    "ClusterRoleBinding",
    "CustomResourceDefinition",
    "FlowSchema",
    "IPAddress",
    "MutatingWebhookConfiguration",
    "Namespace",
    "PriorityLevelConfiguration",
    "ValidatingWebhookConfiguration",
}


@dataclass
class Reply:
    status: int
    body: dict
    warnings: str

    @property
    def ok(self):
        return self.status < 300

    @property
    def message(self):
        return self.body.get("message", "")

    @property
    def refused(self):
        return self.status == 403 and "upsert-guard.io" in self.message and "denied the request" in self.message

    @property
    def failed_closed(self):
        return self.status == 500 and "failed calling webhook" in self.message

    def must(self):
        assert self.ok, f"{self.status}: {self.message}"
        return self.body


def plural_of(kind):
    return re.sub(r"(?<![aeiou])y$", "ie", kind.lower()) + ("es" if kind.endswith("ss") else "s")


def collection(obj):
    prefix = "/api/v1" if obj["apiVersion"] == "v1" else f"/apis/{obj['apiVersion']}"
    scope = "" if obj["kind"] in CLUSTER_SCOPED else f"/namespaces/{obj['metadata']['namespace']}"
    return f"{prefix}{scope}/{plural_of(obj['kind'])}"


def path(obj):
    return f"{collection(obj)}/{obj['metadata']['name']}"


class Api:
    def __init__(self, url, ca, token, agent="tests"):
        self.url, self.user = url, None
        self.pool = urllib3.PoolManager(ca_certs=str(ca), maxsize=32, retries=False, timeout=70)
        self.headers = {"Authorization": f"Bearer {token}", "User-Agent": agent}

    def as_user(self, user):
        other = copy.copy(self)
        other.user = user
        return other

    def raw(self, method, where, body=None, content="application/json", user=None, groups=(), agent=None, **query):
        headers = urllib3.HTTPHeaderDict({**self.headers, "Content-Type": content})
        headers["Accept"] = query.pop("accept", "application/json, */*")
        if agent:
            headers["User-Agent"] = agent
        if user := user or self.user:
            headers["Impersonate-User"] = user
            for group in ("system:masters", *groups):
                headers.add("Impersonate-Group", group)
        if query.pop("dry", False):
            query["dryRun"] = "All"
        url = f"{self.url}{where}?{urlencode({key: value for key, value in query.items() if value})}"
        return self.pool.request(method, url, body=None if body is None else json.dumps(body), headers=headers)

    def send(self, *args, **options):
        response = self.raw(*args, **options)
        return Reply(response.status, response.json(), response.headers.get("Warning", ""))

    def get(self, obj):
        return self.send("GET", path(obj)).must()

    def exists(self, obj):
        """True if the object is there and nothing has begun to delete it."""
        reply = self.send("GET", path(obj))
        return reply.ok and "deletionTimestamp" not in reply.body["metadata"]

    def gone(self, obj):
        return self.send("GET", path(obj)).status == 404

    def create(self, obj, manager="kubectl-create", **options):
        return self.send("POST", collection(obj), obj, fieldManager=manager, **options)

    def replace(self, obj, manager="kubectl-replace", **options):
        return self.send("PUT", path(obj), obj, fieldManager=manager, **options)

    def apply(self, obj, manager, force=False, **options):
        content = "application/apply-patch+yaml"
        return self.send("PATCH", path(obj), obj, content, fieldManager=manager, force=force and "true", **options)

    def patch(self, obj, patch, manager="kubectl-patch", **options):
        content = "application/json-patch+json" if isinstance(patch, list) else "application/merge-patch+json"
        return self.send("PATCH", path(obj), patch, content, fieldManager=manager, **options)

    def annotate(self, obj, annotations, manager="kubectl-annotate"):
        return self.patch(obj, {"metadata": {"annotations": annotations}}, manager)

    def label(self, obj, labels, manager="kubectl-label"):
        return self.patch(obj, {"metadata": {"labels": labels}}, manager)

    def delete(self, obj, body=None, **options):
        return self.send("DELETE", path(obj), body, **options)
