"""Flux's and Argo CD's instances and users, for the policy's tables."""

import copy

from harness.stories import NOW, X, by, kustomization, made, policy
from upsert_guard.ledgers.index import Index
from upsert_guard.ledgers.refusals import Refusal
from upsert_guard.ledgers.status import Indexed
from upsert_guard.policy.deletes import judge_delete
from upsert_guard.policy.deletes.facts import Contents
from upsert_guard.policy.marks import Mode
from upsert_guard.policy.objects import RBAC, Delete, Ref, User

FLUX_USER = "system:serviceaccount:flux-system:kustomize-controller"
ARGO_USER = "system:serviceaccount:argocd:argocd-application-controller"
TENANT = "system:serviceaccount:flux-system:tenant"
A, B, C = (f"flux:flux-system/{name}" for name in "abc")
Y, CLAIM = Ref("", "ConfigMap", "shop", "y"), Ref("", "PersistentVolumeClaim", "shop", "x")
BINDING = Ref(RBAC, "RoleBinding", "shop", "x")


def _instance(owner, name, kind, listed=(), **fields):
    return Indexed(owner, name, frozenset(ref.key for ref in listed), kind=kind, uid=owner, **fields)


def flux(name, source="git", kind="Kustomization", **fields):
    title = name if kind == "Kustomization" else f"{kind} {name}"
    return _instance(f"flux:flux-system/{name}", title, kind, source=source, **fields)


def argo(name, **fields):
    return _instance(f"argocd:{name}", name, "Application", **fields)


def refusal(owner, namespace="elsewhere", version=5):
    return Refusal(owner, "", owner, version, namespace)


class _Unreadable(Index):
    problem = "the lists are not current"


def applied_by(name):
    return by("kustomize-controller", kustomization(name))


def consulting(instances, refusals=(), is_current=True, config=""):
    def ledger(tool):
        index = (Index if is_current else _Unreadable)(tool == "argocd", lambda: refusals)
        for each in instances:
            if each.id.startswith(tool):
                index.put(copy.copy(each))
        return index

    return policy(config).consulting(ledger)


def deleting(story, rules, user=FLUX_USER, ref=X, mode="enforce", now=NOW, inside=None, uid="", **fields):
    delete = Delete(ref, User(user, uid=uid), made(*story), **fields)
    return judge_delete(rules, delete, Mode(mode), now, lambda: inside or Contents())
