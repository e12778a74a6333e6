"""Real OpenTofu with the real Kubernetes provider."""

import pytest

from harness.docs import follow, recipe
from harness.objects import MODE, config_map, having, marks, namespace
from harness.process import eventually
from harness.tofu import Workspace

computed_or_not = pytest.mark.parametrize(
    "computed", [{}, {"computed_fields": ["data.x"]}], ids=["default", "overridden"]
)


@pytest.fixture
def tofu(plane, guard, tmp_path):
    return Workspace(plane, tmp_path)


def manifests(computed=None, **objects):
    return {"kubernetes_manifest": {name: {"manifest": obj, **(computed or {})} for name, obj in objects.items()}}


def patch(resource, ns, **fields):
    return {resource: {"patch": {"metadata": {"name": "settings", "namespace": ns}, **fields}}}


@computed_or_not
def test_a_manifests_whole_life_never_fails_and_leaves_an_empty_plan(api, tofu, ns, computed):
    def stage(value, suffix="", annotations=None):
        return manifests(
            computed,
            plain=having(config_map(ns, f"plain{suffix}", a=value), annotations),
            annotated=having(config_map(ns, f"annotated{suffix}", a=value), {"team": value}),
            bare=having(config_map(ns, f"bare{suffix}"), annotations),
            labelled=having(
                config_map(ns, f"labelled{suffix}", **({"a": value} if annotations else {})), labels={"a": "b"}
            ),
        )

    for resources in (stage("1"), stage("2", annotations={"added": "later"}), stage("2", "-renamed")):
        assert "upsert-guard" not in tofu.apply(resources).stdout
        assert tofu.plan_is_empty()
    assert api.gone(config_map(ns, "plain"))
    assert marks(api.get(config_map(ns, "plain-renamed"))) == {}
    tofu.run("destroy", "-auto-approve")
    assert api.gone(config_map(ns, "bare-renamed"))


def test_labels_and_annotations_pass_and_claim_nothing(api, tofu, foreign, ns):
    common = {"api_version": "v1", "kind": "ConfigMap"}
    labels = patch("kubernetes_labels", ns, labels={"a": "b"}, **common)
    annotations = patch("kubernetes_annotations", ns, annotations={"a": "b"}, field_manager="Terraform-notes", **common)
    tofu.apply(labels | annotations)
    assert tofu.plan_is_empty()
    assert api.apply(foreign, "Terraform", dry=True).refused
    tofu.apply({})
    assert marks(api.get(foreign)) == {}


def test_config_map_data_passes_once_contributors_is_set(api, plane, tofu, foreign, ns):
    refused = tofu.apply(patch("kubernetes_config_map_v1_data", ns, data={"b": "2"}), check=False)
    assert "upsert-guard.io/contributors=terraform" in refused.stderr
    plane.shell(recipe("tools/terraform.md", "Patch", ns))
    tofu.apply()
    assert tofu.plan_is_empty()
    assert api.get(foreign)["data"] == {"a": "1", "b": "2"}
    tofu.apply({})
    assert (api.get(foreign)["data"], list(marks(api.get(foreign)))) == ({"a": "1"}, ["contributors"])


@computed_or_not
def test_an_import_is_refused_then_applies_with_consent_and_cannot_be_destroyed(
    api, plane, tofu, foreign, ns, computed
):
    tofu.write(manifests(computed, settings=foreign))
    tofu.import_manifest("settings", foreign)
    assert "would take it over" in tofu.apply(check=False).stderr
    for heading in ("A refused import", "Consent"):
        follow(tofu, "tools/terraform.md", heading, ns)
    assert tofu.plan_is_empty()
    assert marks(api.get(foreign))["protected"] == "adopted"
    assert "terraform state rm" in " ".join(tofu.run("destroy", "-auto-approve", check=False).stderr.split())
    tofu.shell(recipe("tools/terraform.md", "A blocked delete", ns))
    tofu.apply({})
    assert api.exists(foreign)


def test_a_refused_import_survives_destroy_until_it_is_backed_out(api, tofu, foreign, ns):
    tofu.write(manifests(settings=foreign))
    tofu.import_manifest("settings", foreign)
    assert "To back out of an import" in " ".join(tofu.apply(check=False).stderr.split())
    assert (tofu.run("destroy", "-auto-approve", check=False).returncode, api.exists(foreign)) == (1, True)
    tofu.shell(recipe("tools/terraform.md", "A refused import", ns))
    tofu.apply({})
    assert marks(api.get(foreign)) == {}


def test_consent_given_after_the_import_works_too(api, guard, tofu, foreign, ns):
    tofu.write(manifests(settings=foreign))
    tofu.import_manifest("settings", foreign)
    guard.cli("adopt", "cm/settings", "-n", ns, "--owner", "terraform")
    tofu.apply()
    assert tofu.plan_is_empty()


def test_warn_mode_records_an_import_without_failing_its_apply(api, tofu, foreign, ns):
    api.label(namespace(ns), {MODE: "warn"}).must()
    tofu.write(manifests(settings=foreign))
    tofu.import_manifest("settings", foreign)
    tofu.apply()
    eventually(lambda: marks(api.get(foreign)).get("protected") == "adopted")
    assert tofu.plan_is_empty()
