"""Terraform's real `helm_release`, in two versions, under OpenTofu."""

import json

import pytest

from harness import programs
from harness.charts import hook, marked_for, write_chart
from harness.guard import Guard
from harness.helms import HelmCli, HelmProvider
from harness.objects import ADOPTED, OWNER, PROTECTED, config_map, deployment, marks, three_kinds
from harness.replay import Plain

OLDER, NEWER = programs.HELM_PROVIDERS


@pytest.fixture
def provider(plane, guard, ns, tmp_path):
    return HelmProvider(plane, ns, tmp_path, OLDER)


@pytest.mark.parametrize("patch_role", [True, False])
def test_a_release_passes_between_provider_versions_and_the_cli_and_scan_finds_nothing(spare, tmp_path, patch_role):
    api, ns = spare.api, f"provider-{patch_role}".lower()
    provider, marked = HelmProvider(spare, ns, tmp_path, OLDER), three_kinds(ns, "marked", "get")

    def chart(value, *more):
        hooks = [hook(config_map(ns, "recreated", a=value))]
        return write_chart(tmp_path / "chart", [*three_kinds(ns, "settings", value), deployment(ns), *hooks, *more])

    with Guard(spare, {"roles": {"patch": patch_role}}) as guard:
        provider.deploy(chart("get"))
        provider.change_version(NEWER)
        provider.deploy(chart("list"))
        assert api.get(config_map(ns))["data"] == {"a": "list"}
        for binary, revision, value in ((programs.helm_3(), 1, "get"), (programs.program("helm"), 2, "list")):
            HelmCli(spare, ns, binary).run("rollback", "web", revision)
            assert api.get(config_map(ns))["data"] == {"a": value}

        state = provider.tofu.dir / "terraform.tfstate"
        report = json.loads(guard.cli("scan", "-n", ns, "--state", state, "-o", "json", check=False).stdout)
        assert (report["findings"], report["owners"][f"helm:{ns}/web"]) == ([], 4)

        # Helm's own way to adopt needs no `take_ownership`.
        for obj in marked:
            api.create(marked_for(obj, ns)).must()
        provider.deploy(chart("watch", *three_kinds(ns, "marked", "watch")), atomic=True)
        assert api.get(marked[0])["data"] == {"a": "watch"}
        assert [marks(api.get(obj))["protected"] for obj in marked] == ["adopted"] * 3
        guard.cli("settle", "all", "-n", ns)
        provider.uninstall()
        assert api.gone(config_map(ns))
        assert {line["outcome"] for line in guard.log(event="decision")} == {"allowed"}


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
