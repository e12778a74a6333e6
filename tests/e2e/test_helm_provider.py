"""Terraform's real `helm_release`, in two versions, under OpenTofu."""

import json

import pytest

from harness import programs
from harness.charts import hook, marked_for, write_chart
from harness.helms import HelmCli, HelmProvider
from harness.objects import ADOPTED, OWNER, PROTECTED, config_map, deployment, marks
from harness.replay import Plain

OLDER, NEWER = programs.HELM_PROVIDERS


@pytest.fixture
def provider(plane, guard, ns, tmp_path):
    return HelmProvider(plane, ns, tmp_path, OLDER)


def test_a_release_passes_between_provider_versions_and_the_cli(api, plane, guard, provider, ns, tmp_path):
    def chart(value):
        hooks = [hook(config_map(ns, "recreated", a=value))]
        return write_chart(tmp_path / "chart", [config_map(ns, a=value), config_map(ns, "empty"), *hooks])

    provider.deploy(chart("1"))
    provider.change_version(NEWER)
    provider.deploy(chart("2"))
    assert api.get(config_map(ns))["data"] == {"a": "2"}
    for binary, revision in ((programs.helm_3(), 1), (programs.program("helm"), 2)):
        HelmCli(plane, ns, binary).run("rollback", "web", revision)
        assert api.get(config_map(ns))["data"] == {"a": str(revision)}
    provider.deploy(chart("3"))
    assert marks(api.get(config_map(ns))) == {}
    provider.uninstall()
    assert api.gone(config_map(ns))
    assert {line["outcome"] for line in guard.log(namespace=ns, event="decision")} <= {"allowed"}


def test_scan_finds_nothing_in_a_release_that_the_state_lists(plane, guard, ns, tmp_path):
    target = f"{ns}-made"
    provider = HelmProvider(plane, target, tmp_path, OLDER)
    for value in "12":
        objects = [config_map(target, a=value), deployment(target), hook(config_map(target, "hook", a=value))]
        provider.deploy(write_chart(tmp_path / "chart", objects))
        provider.change_version(NEWER)
    state = provider.tofu.dir / "terraform.tfstate"
    report = json.loads(guard.cli("scan", "-n", target, "--state", state, "-o", "json", check=False).stdout)
    assert (report["findings"], report["owners"][f"helm:{target}/web"]) == ([], 2)


@pytest.mark.parametrize("consent", [f"terraform:provider-helm_v{OLDER}", "terraform"])
def test_marks_that_name_the_provider_as_a_workspace_lock_no_release_out(api, provider, ns, tmp_path, consent):
    obj = config_map(ns, a="1")
    api.create(marked_for(obj, ns)).must()
    provider.deploy(write_chart(tmp_path / "chart", [config_map(ns, a="2")]))
    record = {"v": 1, "object": f"/ConfigMap/{ns}/settings", "to": consent, "from": "none"}
    record |= {"how": "consent", "by": "admin", "at": "2026-01-01T00:00:00Z"}
    stored = {"annotations": {OWNER: consent, ADOPTED: json.dumps(record)}, "labels": {PROTECTED: "adopted"}}
    api.patch(obj, {"metadata": stored}, "upsert-guard").must()

    provider.change_version(NEWER)
    provider.deploy(write_chart(tmp_path / "chart", [config_map(ns, a="3")]))
    assert api.get(obj)["data"] == {"a": "3"}
    assert f"belongs to helm:{ns}/web" in Plain.helm(api, "another").sync(obj).message
    assert api.delete(obj).refused
