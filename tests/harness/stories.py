"""Objects and writes for the policy's tables, with no API server.

An object is told as the story of who wrote what: `made(by("helm", HELM_A), by("kubectl-edit"))`.
"""

import json

import msgspec

from upsert_guard.config.compile import build_policy
from upsert_guard.config.load import parse
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import Meta, Ref, User, Write
from upsert_guard.policy.writes import judge_write

X = Ref("", "ConfigMap", "shop", "x")
NOW = "2026-06-01T00:00:00Z"
OWNER, ADOPTED, PROTECTED, ADOPT_FROM, INTENT, CONTRIBUTORS, ALLOW_DELETE, MODE = (
    f"upsert-guard.io/{name}"
    for name in ("owner", "adopted", "protected", "adopt-from", "intent", "contributors", "allow-delete", "mode")
)
_LABELS = (PROTECTED, MODE, "kustomize.toolkit", "app.kubernetes.io/", "applyset.", "kapp.", "team")


def release(name, namespace="shop"):
    return {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace}


def kustomization(name):
    return {"kustomize.toolkit.fluxcd.io/name": name, "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}


def adopted(to, source="none", how="consent", label="adopted", ref=X):
    """The marks of an adoption, in format 1."""
    record = {"v": 1, "object": ref.key, "to": to, "from": source, "how": how, "by": "admin", "at": NOW}
    return {OWNER: to, ADOPTED: json.dumps(record, separators=(",", ":")), PROTECTED: label}


def _place(key):
    return "labels" if key.startswith(_LABELS) else "annotations"


def by(manager, keys=None, data=True, operation="Apply"):
    """One manager's write of these labels and annotations, and of some data. No manager stands for the recorder."""
    return manager, keys or {}, data, operation


def edit(manager, keys=None, data=True):
    return by(manager, keys, data, "Update")


def made(*writes, **metadata):
    meta, entries = {"name": "x", "creationTimestamp": NOW, **metadata}, {}
    for second, (manager, keys, data, operation) in enumerate(writes):
        fields = {"f:data": {"f:a": {}}} if data else {}
        for key, value in keys.items():
            meta.setdefault(_place(key), {})[key] = value
            if value is None:
                del meta[_place(key)][key]
            else:
                fields.setdefault("f:metadata", {}).setdefault(f"f:{_place(key)}", {})[f"f:{key}"] = {}
        entries.pop((manager, operation), None)
        if manager and fields:
            time = f"2026-06-01T00:00:{second:02}Z"
            entries[manager, operation] = {"manager": manager, "operation": operation, "time": time, "fieldsV1": fields}
    return msgspec.json.decode(json.dumps(meta | {"managedFields": list(entries.values())}), type=Meta)


def policy(config=""):
    return build_policy(parse(config.encode(), "", {}))


def judge(story, write, ref=X, mode="enforce", config="", dry_run=False):
    """The verdict on one more write. With no story, the write is a create."""
    old = None if story is None else made(*story)
    action = Write(ref, User("ci"), write[0], old, made(*(story or ()), write), dry_run)
    return judge_write(policy(config), action, Mode(mode), NOW, lambda: None)


def answer(verdict):
    return f"{verdict.decision.outcome} {verdict.decision.reason}" if verdict.decision else "no claim"
