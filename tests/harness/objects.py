"""Small manifests, and the marks on live objects."""

import copy
import json

from harness.api import plural_of
from harness.process import eventually

RBAC = "rbac.authorization.k8s.io"
PREFIX = "upsert-guard.io/"
OWNER, ADOPTED, PROTECTED, MODE = (PREFIX + name for name in ("owner", "adopted", "protected", "mode"))
ALLOW_DELETE, ADOPT_FROM = PREFIX + "allow-delete", PREFIX + "adopt-from"
INTENT, CONTRIBUTORS = PREFIX + "intent", PREFIX + "contributors"


def config_map(namespace, name="settings", **data):
    obj = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}}
    return obj | {"data": data} if data else obj


def namespace(name):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}


def deployment(namespace, name="web", replicas=0):
    container = {
        "name": "web",
        "image": "web:1",
        "ports": [{"containerPort": 80}],
        "env": [{"name": "A", "value": "1"}],
    }
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": namespace},
        "spec": spec,
    }


def volume_claim(namespace, name="data"):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return config_map(namespace, name) | {"kind": "PersistentVolumeClaim", "spec": spec}


def secret(namespace, name="password", value="MQ=="):
    return config_map(namespace, name, a=value) | {"kind": "Secret"}


def stateful_set(namespace, name="db", size="1Gi"):
    claim = {"metadata": {"name": "data"}, "spec": volume_claim(namespace)["spec"]}
    claim["spec"]["resources"]["requests"]["storage"] = size
    obj = deployment(namespace, name, replicas=1) | {"kind": "StatefulSet"}
    obj["spec"] |= {"serviceName": name, "volumeClaimTemplates": [claim]}
    return obj


def job(namespace, name="migrate", image="migrate:1"):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}
    return config_map(namespace, name) | {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": pod}}}


def service_account(namespace, name="deployer"):
    return config_map(namespace, name) | {"kind": "ServiceAccount"}


def binding(ns, kind="RoleBinding", role="view", users="a"):
    """It is named after the namespace, and has a subject for each of `users`."""
    meta = {"name": ns, **({"namespace": ns} if kind == "RoleBinding" else {})}
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": kind,
        "metadata": meta,
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": user} for user in users],
    }


def child_of(live_parent):
    """A patch that makes an object its child."""
    reference = {key: live_parent[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: live_parent["metadata"][key] for key in ("name", "uid")}
    return {"metadata": {"ownerReferences": [reference]}}


def crd(group, kind="Widget", version="v1", **of_version):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    plural = plural_of(kind)
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": kind},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema, **of_version}],
        },
    }


def establish(api, group, kind="Widget", **options):
    definition = crd(group, kind, **options)
    api.apply(definition, "installer").must()
    served = f"/apis/{group}/{definition['spec']['versions'][0]['name']}/{definition['spec']['names']['plural']}"
    eventually(lambda: api.raw("GET", served).status == 200, "the CRD to be served")
    return definition


def custom(group, namespace, name="one", kind="Widget"):
    return {
        "apiVersion": f"{group}/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"a": 1},
    }


def having(obj, annotations=None, labels=None):
    obj = copy.deepcopy(obj)
    for where, values in (("annotations", annotations), ("labels", labels)):
        if values:
            obj["metadata"][where] = (obj["metadata"].get(where) or {}) | values
    return obj


def exported(live, name=None):
    """What `kubectl get -o yaml` gives, cleaned up for applying elsewhere."""
    kept = {
        key: value for key, value in live["metadata"].items() if key in ("name", "namespace", "labels", "annotations")
    }
    return {key: value for key, value in live.items() if key != "status"} | {
        "metadata": kept | ({"name": name} if name else {})
    }


def marks(live):
    """The guard's marks by their short names, with the record parsed."""
    values = (live["metadata"].get("annotations") or {}) | (live["metadata"].get("labels") or {})
    found = {key.removeprefix(PREFIX): value for key, value in values.items() if key.startswith(PREFIX)}
    return found | ({"adopted": json.loads(found["adopted"])} if "adopted" in found else {})


def role_and_binding(ns, name, verb):
    head = config_map(ns, name) | {"apiVersion": f"{RBAC}/v1"}
    reference = {"apiGroup": RBAC, "kind": "Role", "name": name}
    return [
        head | {"kind": "Role", "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": [verb]}]},
        head
        | {"kind": "RoleBinding", "roleRef": reference, "subjects": [{"apiGroup": RBAC, "kind": "User", "name": verb}]},
    ]


def three_kinds(ns, name, value):
    """RBAC keeps the guard from labelling the last two."""
    return [config_map(ns, name, a=value), *role_and_binding(ns, name, value)]
