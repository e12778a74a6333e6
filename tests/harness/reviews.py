"""AdmissionReviews for talking to the guard directly."""

import json

from harness.objects import config_map


def entry(manager, fields=None, operation="Apply", time="2026-01-01T00:00:00Z"):
    fields = {"f:data": {"f:a": {}}} if fields is None else fields
    return {"manager": manager, "operation": operation, "time": time, "fieldsType": "FieldsV1", "fieldsV1": fields}


def takeover(name="settings", namespace="default", data=None, manager="Terraform", kind="ConfigMap"):
    """A review that the guard refuses."""

    def obj(*entries):
        built = config_map(namespace, name, **(data or {"a": "1"}))
        built["metadata"] |= {"uid": "u", "creationTimestamp": "2026-01-01T00:00:00Z", "managedFields": list(entries)}
        return built

    creator = entry("kubectl-create", operation="Update")
    request = {
        "uid": "1",
        "kind": {"group": "", "version": "v1", "kind": kind},
        "resource": {"group": "", "version": "v1", "resource": "configmaps"},
        "name": name,
        "namespace": namespace,
        "operation": "UPDATE",
        "userInfo": {"username": "ci", "groups": ["system:authenticated"]},
        "object": obj(entry(manager), creator),
        "oldObject": obj(creator),
        "dryRun": False,
        "options": {"kind": "UpdateOptions", "apiVersion": "meta.k8s.io/v1", "fieldManager": manager},
    }
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}


def encode(review):
    return json.dumps(review, separators=(",", ":")).encode()
