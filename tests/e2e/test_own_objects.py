"""An owner goes on with its own object, whatever others have done or tried. Helm and OpenTofu are real."""

import json

import pytest

from harness.charts import write_chart
from harness.docs import recipe
from harness.helms import helm_program
from harness.objects import (
    ADOPT_FROM,
    ALLOW_DELETE,
    PROTECTED,
    binding,
    config_map,
    crd,
    having,
    marks,
    namespace,
    secret,
)
from harness.process import eventually
from harness.replay import Flux, Plain, Pulumi
from harness.tofu import Workspace
from harness.twins import Twins


@pytest.fixture(scope="module")
def twins():
    with Twins() as started:
        yield started


class Release:
    def __init__(self, world, program="helm-4"):
        self.helm, self.folder = helm_program(program, world.plane, world.ns, world.folder), world.folder / "chart"
        self.beside = config_map(world.ns, "beside", a="1")

    def deploys(self, *objects, options=()):
        chart = write_chart(self.folder, [self.beside, *objects])
        return not self.helm.run("upgrade", "--install", "web", chart, *options, check=False).returncode

    def uninstalls(self):
        return not self.helm.uninstall(check=False).returncode


@pytest.mark.parametrize("program", ["helm-3", "helm-4"])
@pytest.mark.parametrize("how", ["replace", "delete and create"])
def test_helm_upgrades_an_object_that_a_person_has_replaced(twins, program, how):
    def story(world):
        release, obj = Release(world, program), secret(world.ns)
        assert release.deploys(obj)
        if how != "replace":
            world.api.delete(obj).must()
        world.plane.kubectl(how.split()[-1], "-f", "-", stdin=json.dumps(obj))
        changed = having(obj, labels={"version": "2"})
        world.note("the upgrades pass", release.deploys(changed) and release.deploys(changed))
        # What the person made anew is not Helm's to delete.
        assert release.deploys() == world.api.gone(obj) == (how == "replace" or not world.guard)

    assert twins.run(story).good == {"the upgrades pass"}


@pytest.mark.parametrize("removal", ["upgrade", "uninstall"])
def test_a_release_removes_its_object_after_terraform_was_refused_it(twins, removal):
    def story(world):
        release, obj = Release(world), config_map(world.ns, a="1")
        assert release.deploys(obj)
        bob = Workspace(world.plane, world.folder / "bob")
        patch = {"patch": {"metadata": obj["metadata"], "data": {"b": "2"}}}
        assert bool(bob.apply({"kubernetes_config_map_v1_data": patch}, check=False).returncode) == bool(world.guard)
        assert world.api.delete(obj, dry=True).refused == bool(world.guard)
        is_done = release.deploys() if removal == "upgrade" else release.uninstalls()
        world.note("it is removed", is_done and world.api.gone(obj))

    assert twins.run(story).good == {"it is removed"}


def test_a_release_goes_on_until_the_adopter_comes(twins):
    def story(world):
        release, flux, obj = Release(world), Flux(world.api, "apps"), config_map(world.ns, a="2")
        assert release.deploys(config_map(world.ns, a="1"))
        if world.guard:
            world.guard.cli("adopt", "cm/settings", "-n", world.ns, "--owner", flux.id)
        world.note("the upgrade passes", release.deploys(obj))
        world.note("the adopter comes", flux.sync(obj).ok)
        assert release.deploys(obj) != bool(world.guard)

    assert len(twins.run(story).good) == 2


@pytest.mark.parametrize("label", ["adopted", "manual"])
def test_an_adopter_removes_the_last_key_unless_a_person_has_protected_the_object(twins, label):
    def story(world):
        release, obj = Release(world), config_map(world.ns, a="1")
        world.api.create(obj).must()
        if world.guard:
            world.guard.cli("adopt", "cm/settings", "-n", world.ns, "--owner", f"helm:{world.ns}/web")
            world.api.label(obj, {PROTECTED: label}).must()
        assert release.deploys(config_map(world.ns, a="2"), options=["--take-ownership", "--force-conflicts"])
        world.note("it is deployed", True)
        world.note("it is emptied", release.deploys(config_map(world.ns)) and "data" not in world.api.get(obj))

    twins.run(story, apart_from=["it is emptied"] * (label == "manual"))


def test_a_crd_that_serves_no_version_is_dropped_by_an_upgrade(twins):
    def story(world):
        release, served = Release(world), crd(f"{world.ns}.example.com")
        assert release.deploys(served)
        world.plane.kubectl("wait", "--for=condition=Established", "crd", served["metadata"]["name"])
        assert release.deploys(crd(f"{world.ns}.example.com", served=False))
        world.note("it is dropped", release.deploys() and not world.api.exists(served))

    assert twins.run(story).good == {"it is dropped"}


def test_terraform_applies_its_object_whose_only_key_was_patched_before_the_guard_came(twins):
    def story(world):
        tofu, obj = Workspace(world.plane, world.folder), config_map("default", "older-than-the-guard", a="1")
        tofu.write({"kubernetes_manifest": {"own": {"manifest": obj, "field_manager": {"force_conflicts": True}}}})
        tofu.import_manifest("own", obj)
        world.note("it is applied", not tofu.apply(check=False).returncode and tofu.plan_is_empty())

    twins.uninstall()
    for plane in twins.planes:
        plane.api.apply(obj := config_map("default", "older-than-the-guard", a="1"), "Terraform").must()
        plane.api.patch(obj, {"data": {"a": "by hand"}}).must()
    assert twins.run(story).good == {"it is applied"}


def test_terraform_imports_with_consent_in_its_manifest(twins):
    def story(world):
        tofu, obj = Workspace(world.plane, world.folder), config_map(world.ns, a="1")
        world.api.create(obj).must()
        tofu.write({"kubernetes_manifest": {"x": {"manifest": having(obj, {ADOPT_FROM: "none"})}}})
        tofu.import_manifest("x", obj)
        world.note("it is applied", not tofu.apply(check=False).returncode and tofu.plan_is_empty())
        if world.guard:
            eventually(lambda: marks(world.api.get(obj)).get("protected") == "adopted")

    assert twins.run(story).good == {"it is applied"}


@pytest.mark.parametrize("previews", [0, 1, 2])
def test_a_refused_pulumi_import_survives_destroy_whichever_replica_saw_a_preview(twins, previews):
    def story(world):
        obj = config_map(world.ns, a="1")
        Plain.helm(world.api, "web").sync(obj).must()
        for _ in range(previews):
            Pulumi(world.api, "preview").preview_update(obj).must()
        world.note("it is stopped", Pulumi(world.api, "import").update(obj).refused == bool(world.guard))
        assert world.api.delete(obj).refused == bool(world.guard)

    twins.run(story)


def test_kubectl_revokes_a_subject_with_a_manifest_that_has_the_instance_label(twins):
    def story(world):
        world.api.create(binding(world.ns, users="ab")).must()
        manifest = having(binding(world.ns, users="a"), labels={"app.kubernetes.io/instance": "web"})
        world.plane.kubectl("auth", "reconcile", "--remove-extra-subjects", "-f", "-", stdin=json.dumps(manifest))
        world.note("it is revoked", world.api.get(manifest)["subjects"] == manifest["subjects"])

    assert twins.run(story).good == {"it is revoked"}


def test_a_clone_of_a_protected_secret_is_not_protected_until_somebody_protects_it(twins):
    def story(world):
        source, elsewhere = secret(world.ns), namespace(f"{world.ns}-copy")
        world.api.create(source).must()
        world.api.create(elsewhere).must()
        if world.guard:
            world.guard.cli("protect", "secret/password", "-n", world.ns)
        labels = world.api.get(source)["metadata"].get("labels", {}) | {"generate.kyverno.io/policy-name": "clone"}
        clone = having(secret(f"{world.ns}-copy"), labels=labels)
        world.api.create(clone, "", agent="background-controller").must()
        world.note("its Namespace may go", world.api.delete(elsewhere, dry=True).ok)
        with world.outage():
            world.note("it may go in an outage", world.api.delete(clone, dry=True).ok)
        if world.guard:
            world.guard.cli("protect", "secret/password", "-n", f"{world.ns}-copy")
            assert world.api.delete(clone).refused

    assert len(twins.run(story).good) == 2


@pytest.mark.parametrize("command", ["the manual's", "with the reason alone"])
def test_an_annotation_lifts_a_protection_after_an_earlier_override_has_ended(twins, command):
    def story(world):
        obj, ended = (
            config_map(world.ns, a="1"),
            {ALLOW_DELETE: "earlier", f"{ALLOW_DELETE}-until": "2020-01-01T00:00:00Z"},
        )
        world.api.create(having(obj, ended, {PROTECTED: "manual"}), "upsert-guard").must()
        if command == "the manual's":
            world.plane.shell(recipe("reference.md", "Marks", world.ns))
        else:
            world.api.annotate(obj, {ALLOW_DELETE: "not needed"}, "upsert-guard").must()
        world.note("it is deleted", world.api.delete(obj).ok)

    assert twins.run(story).good == {"it is deleted"}


def test_allow_delete_says_what_an_outage_needs(twins):
    world, _ = twins.worlds()
    obj, command = config_map(world.ns, a="1"), ["allow-delete", "cm/settings", "-n", world.ns, "--reason", "why"]
    world.api.create(having(obj, labels={PROTECTED: "manual"})).must()
    assert "--for ever" not in world.guard.cli(*command).stdout
    with world.outage():
        assert "--for ever" in world.guard.cli(*command).stdout
        assert world.api.delete(obj).failed_closed
        world.guard.cli(*command, "--for", "ever")
        assert world.api.delete(obj).ok
