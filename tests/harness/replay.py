"""Replays of the request sequences of tools that cannot be installed here, written from reading their source."""

import copy

from harness.api import path
from harness.objects import exported, having


def _merged(first, second):
    return first | {key: _merged(first.get(key, {}), value) for key, value in second.items()}


def fold(api, obj, into, chosen, manager="", agent=None):
    """Renames the chosen managedFields entries to one Apply entry. Returns None if there is nothing to fold."""
    entries = api.get(obj)["metadata"].get("managedFields", [])
    folded = [each for each in entries if "subresource" not in each and chosen(each["manager"], each["operation"])]
    if not folded:
        return None
    own = [each for each in entries if (each["manager"], each["operation"]) == (into, "Apply")]
    target = copy.deepcopy((own or folded)[0]) | {"manager": into, "operation": "Apply"}
    for each in folded:
        target["fieldsV1"] = _merged(target["fieldsV1"], each["fieldsV1"])
    kept = [each for each in entries if each not in folded and each not in own]
    patch = [{"op": "replace", "path": "/metadata/managedFields", "value": [*kept, target]}]
    return api.patch(obj, patch, manager, agent=agent)


def _then(first, second):
    return first if first and not first.ok else second()


def name_only(obj):
    meta = {key: value for key, value in obj["metadata"].items() if key in ("name", "namespace")}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": meta}


class Pulumi:
    """One Pulumi resource."""

    def __init__(self, api, suffix):
        self.api, self.manager, self.id = api, f"pulumi-kubernetes-{suffix}", f"pulumi:{suffix}"

    def upsert(self, obj, **options):
        """A create before provider 4.29, and every write of a Patch resource."""
        return self.api.apply(obj, self.manager, **options)

    def post(self, obj):
        """A create from 4.29 on."""
        return self.api.create(obj, "pulumi-kubernetes")

    def preview(self, obj):
        return self.upsert(obj, force=True, dry=True)

    def update(self, obj, force=True):
        if obj["kind"] == "CustomResourceDefinition":
            version = self.api.get(obj)["metadata"]["resourceVersion"]
            return self.api.replace(obj | {"metadata": obj["metadata"] | {"resourceVersion": version}}, self.manager)

        def chosen(manager, operation):
            own = operation == "Update" and manager.startswith(("pulumi-kubernetes", "pulumi-resource-kubernetes"))
            return own or manager.startswith(("kubectl", "before-first-apply"))

        folded = fold(self.api, obj, self.manager, chosen, agent="pulumi-kubernetes/v4")
        return _then(folded, lambda: self.upsert(obj, force=force))

    def relinquish(self, obj):
        return self.upsert(name_only(obj))

    def sync(self, obj):
        return self.update(obj) if self.api.exists(obj) else self.upsert(obj)


class _Pruning:
    def prune(self, obj):
        """Deletes the object if it still carries this instance's marker, and otherwise returns None."""
        live, own = self.api.get(obj)["metadata"], self.marked(name_only(obj))["metadata"]
        still_ours = all(
            own.get(where, {}).items() <= live.get(where, {}).items() for where in ("labels", "annotations")
        )
        return self.api.delete(obj) if still_ours else None


class Flux(_Pruning):
    """One Kustomization."""

    manager = "kustomize-controller"

    def __init__(self, api, name):
        self.api, self.name, self.id = api, name, f"flux:flux-system/{name}"

    def marked(self, obj):
        labels = {"kustomize.toolkit.fluxcd.io/name": self.name, "kustomize.toolkit.fluxcd.io/namespace": "flux-system"}
        return having(obj, labels=labels)

    def sync(self, obj, force=False, merge=False):
        desired = self.marked(obj)
        trial = self.api.apply(desired, self.manager, force=True, dry=True)
        if not trial.ok:
            immutable = (
                trial.status in (409, 422) or "is immutable" in trial.message or "immutable field" in trial.message
            )
            if force and immutable:
                self.api.delete(obj)
            return trial

        def chosen(manager, operation):
            return manager.startswith(("kubectl", "before-first-apply")) or (manager, operation) == (
                self.manager,
                "Update",
            )

        folded = not merge and self.api.exists(obj) and fold(self.api, obj, self.manager, chosen, self.manager)
        return _then(folded, lambda: self.api.apply(desired, self.manager, force=True))


class Argo(_Pruning):
    """One Application."""

    manager = "argocd-controller"

    def __init__(self, api, app, by_label=False, installation=None):
        self.api, self.app, self.by_label, self.installation = api, app, by_label, installation
        self.id = f"argocd:{installation}/{app}" if installation else f"argocd:{app}"

    def marked(self, obj):
        if self.by_label:
            return having(obj, labels={"app.kubernetes.io/instance": self.app})
        meta, group = obj["metadata"], obj["apiVersion"].rpartition("/")[0]
        tracking = f"{self.app}:{group}/{obj['kind']}:{meta.get('namespace', '')}/{meta['name']}"
        installation = {"argocd.argoproj.io/installation-id": self.installation} if self.installation else {}
        return having(obj, {"argocd.argoproj.io/tracking-id": tracking, **installation})

    def diff(self, obj):
        return self.api.apply(self.marked(obj), self.manager, force=True, dry=True)

    def sync(self, obj):
        def chosen(manager, _):
            return manager == "kubectl-client-side-apply"

        folded = self.api.exists(obj) and fold(
            self.api, obj, self.manager, chosen, agent="argocd-application-controller"
        )
        return _then(folded, lambda: self.api.apply(self.marked(obj), self.manager, force=True))

    def sync_client_side(self, obj):
        write = self.api.patch if self.api.exists(obj) else lambda _, body, manager: self.api.create(body, manager)
        return write(obj, self.marked(obj), self.manager)


class Crossplane:
    """One provider-kubernetes Object."""

    client_side = "crossplane-kubernetes-provider"

    def __init__(self, api, name):
        self.api, self.manager, self.id = api, f"provider-kubernetes/{name}", f"crossplane:{name}"

    def observe(self, obj):
        return self.api.apply(obj, self.manager, force=True, dry=True)

    def sync(self, obj):
        def migrate():
            return fold(self.api, obj, self.manager, lambda name, _: name == self.client_side, agent=self.client_side)

        before = self.api.exists(obj) and _then(self.observe(obj), migrate)
        return _then(before, lambda: self.api.apply(obj, self.manager, force=True))


class Plain:
    """A tool that only applies, under a fixed manager and markers. Stands in for Helm and Terraform in bulk."""

    def __init__(self, api, manager, owner, annotations=None):
        self.api, self.manager, self.id, self.annotations = api, manager, owner, annotations

    @classmethod
    def helm(cls, api, release):
        marker = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": "apps"}
        return cls(api, "helm", f"helm:apps/{release}", marker)

    def sync(self, obj, force=True, **options):
        return self.api.apply(having(obj, self.annotations), self.manager, force=force, **options)


def velero_restore(api, backup):
    api.create(exported(backup), "", agent="velero-server/v1").must()
    patch = {"metadata": {"managedFields": backup["metadata"].get("managedFields")}}
    return api.send("PATCH", path(backup), patch, "application/merge-patch+json", agent="velero-server/v1")
