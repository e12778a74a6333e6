"""Whatever else in a cluster can undo the guard's work is survived, or is found by `doctor`."""

import json
import re

import pytest

from harness.charts import write_chart
from harness.control_plane import ControlPlane
from harness.guard import Guard
from harness.objects import PROTECTED, child_of, config_map, custom, establish, having, secret
from harness.process import eventually
from harness.spy import spy

MANUAL = {PROTECTED: "manual"}


def findings(guard, check):
    said = json.loads(guard.cli("doctor", "--config", guard.config, "-o", "json", check=False).stdout)
    return [each["detail"] for each in said if each["check"] == check and each["status"] != "ok"]


def test_doctor_finds_a_later_webhook_that_removes_the_marks(plane, guard, ns):
    obj, removal = having(config_map(ns), labels=MANUAL), [{"op": "add", "path": "/metadata/labels", "value": {}}]
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["CREATE"]}
    with spy(plane, "", [{"name": "strips.example.com", "rules": [rule]}], patch=removal):
        eventually(lambda: "labels" not in plane.api.create(obj, dry=True).must()["metadata"])
        (found,) = findings(guard, "marks")
    assert re.search(f"removes the guard's marks.*Allow the label {PROTECTED}", found)


def test_doctor_names_a_helm_chart_that_k3s_could_leave_uninstalled(api, plane, guard, ns, tmp_path):
    definition = establish(api, "helm.cattle.io", "HelmChart")
    for name, labels, spec in (
        ("at-risk", MANUAL, {}),
        ("retried", MANUAL, {"failurePolicy": "retry"}),
        ("plain", {}, {}),
    ):
        plane.helm("install", name, write_chart(tmp_path, [having(config_map(ns, name), labels=labels)]), "-n", ns)
        api.create(
            custom("helm.cattle.io", "default", name, "HelmChart") | {"spec": spec | {"targetNamespace": ns}}
        ).must()
    api.create(custom("helm.cattle.io", "default", "not-yet-installed", "HelmChart")).must()
    (found,) = findings(guard, "helm-charts")
    api.delete(definition).must()
    assert ("HelmChart default/at-risk" in found, "failurePolicy: retry" in found) == (True, True)


def test_where_only_a_deleter_may_change_references_a_protected_child_stays_and_doctor_says_so(guard):
    assert findings(guard, "collector") == []
    flags = ["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]
    with ControlPlane(flags=flags) as plane, Guard(plane) as restricted:
        api, parent, child = plane.api, config_map("default", a="1"), having(secret("default"), labels=MANUAL)
        child["metadata"] |= child_of(api.create(parent).must())["metadata"]
        api.create(child, "upsert-guard").must()
        api.delete(parent).must()
        eventually(lambda: restricted.log(reason="waiting"))
        assert (api.exists(child), len(findings(restricted, "collector"))) == (True, 1)


@pytest.mark.parametrize("text", ["{", '{"v": 1, "decisions": [7]}', "[]"])
def test_a_corrupt_list_of_decisions_is_started_afresh(api, plane, guard, adopted, ns, text):
    assert api.delete(adopted).refused
    eventually(lambda: ns in guard.cli("recent").stdout)
    plane.kubectl(
        "annotate", "--overwrite", "lease/upsert-guard-recent", "-n", "upsert-guard", f"upsert-guard.io/recent={text}"
    )
    assert api.delete(adopted).refused
    eventually(lambda: ns in guard.cli("recent", check=False).stdout)


def test_an_operator_that_first_labels_a_secret_still_cannot_capture_it(spare, spare_ns):
    """external-secrets does that, and Cluster API only adds a reference."""
    api, theirs, referred = spare.api, secret(spare_ns), config_map(spare_ns, a="1")
    reference = child_of(api.create(config_map(spare_ns, "parent")).must())
    for each in (theirs, referred):
        api.create(each).must()
    with Guard(spare, {"profile": "production"}):
        api.label(theirs, {"reconcile.external-secrets.io/managed": "true"}, "external-secrets").must()
        assert api.patch(theirs, reference | {"data": {"a": "Mg=="}}, "external-secrets").refused
        del reference["metadata"]["ownerReferences"][0]["controller"]
        assert api.patch(referred, reference | {"data": {"a": "2"}}, "manager", dry=True).refused
        assert api.patch(referred, reference, "manager").ok
