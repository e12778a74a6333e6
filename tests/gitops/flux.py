"""What is particular to Flux."""

import json

import pytest

from gitops.bystanders import Bystanders, is_deployed, refuse
from gitops.chance import Chance
from gitops.moves import Moves, begin_move
from gitops.patches import Patches
from gitops.protection import Protection
from harness.gitops import BROKEN, FLUX_HOME
from harness.objects import ADOPT_FROM, INTENT, config_map, deployment, having, stateful_set, volume_claim


def frozen(ns, value):
    return config_map(ns, a=value) | {"immutable": True}


class FluxStories(Bystanders, Moves, Patches, Protection, Chance):
    def test_the_prune_of_an_impersonated_account_is_held_too(self, twice):
        def story(world, git):
            world.plane.account(FLUX_HOME, "tenant")
            for folder in ("old", "new"):
                git.configure(folder, serviceAccountName="tenant")
            folder, _ = begin_move(world, git)
            git.reconcile("new", "old")
            git.commit(new=folder)
            git.reconcile("new")
            git.settle()

        twice(story)

    def test_a_refusal_holds_no_prune_outside_its_target_namespace(self, twice):
        def story(world, git):
            own, theirs = volume_claim(world.ns), config_map("default", world.ns, a="1")
            world.api.create(theirs).must()
            git.configure("new", targetNamespace="default")
            git.commit(old=[own], new=[theirs])
            git.reconcile("old", "new")
            git.commit(old=[])
            world.note("the prune passes", git.reconcile("old").ok and not world.api.exists(own))

        assert "the prune passes" in twice(story).good

    def test_a_claim_waits_for_an_instance_of_another_source_that_was_refused_beside_it(self, twice):
        def story(world, git):
            other, claim = self.repository(world, "other"), volume_claim(world.ns)
            git.commit(old=[claim])
            git.reconcile("old").must()
            world.watch(claim)
            other.commit(new=[claim])
            refuse(world, other, "new")
            git.commit(old=[])
            git.reconcile("old")
            other.commit(new=[claim])
            other.settle()
            git.settle()
            other.close()

        assert "PersistentVolumeClaim data survives" in twice(story).good

    def test_a_claim_waits_for_an_instance_whose_dependency_is_refused_a_prune(self, twice):
        def story(world, git):
            claim, adopted = volume_claim(world.ns), config_map(world.ns, "adopted", a="1")
            world.api.create(adopted).must()
            git.configure("new", dependsOn=[{"name": git.instance_name("base")}])
            git.commit(base=[having(adopted, {ADOPT_FROM: "none"})], old=[claim], new=[])
            git.reconcile("base", "old", "new").must()
            world.watch(claim)
            git.commit(base=[], old=[], new=[claim])
            git.reconcile("base", "new", "old")
            if world.guard:
                world.guard.cli("allow-delete", "cm/adopted", "-n", world.ns, "--reason", "not needed")
            git.reconcile("base", "new")
            git.settle()

        assert "PersistentVolumeClaim data survives" in twice(story).good

    def test_a_claim_waits_on_while_the_mended_instance_fails_for_another_reason(self, twice):
        def story(world, git):
            folder, _ = begin_move(world, git)
            git.reconcile("new")
            git.commit(new=[BROKEN, *folder])
            git.reconcile("new", "old")
            git.commit(new=folder)
            git.settle()

        assert "PersistentVolumeClaim data survives" in twice(story).good

    def test_a_mended_instance_is_not_held_by_its_own_refusal(self, twice):
        def story(world, git):
            git.configure("new", force=True)
            git.commit(old=[stateful_set(world.ns)])
            git.reconcile("old").must()
            refuse(world, git, "new")
            git.commit(old=[], new=[stateful_set(world.ns, size="2Gi")])
            world.note("it replaces the StatefulSet", git.reconcile("new").ok)

        assert "it replaces the StatefulSet" in twice(story).good

    @pytest.mark.parametrize("how", ["replace", "delete and create"])
    def test_an_object_that_a_person_has_replaced_is_applied_again(self, twice, how):
        def story(world, git):
            obj, by_hand = config_map(world.ns, a="1"), config_map(world.ns, a="by hand")
            git.commit(apps=[obj])
            git.reconcile("apps").must()
            if how == "replace":
                world.plane.kubectl("replace", "-f", "-", stdin=json.dumps(by_hand))
            else:
                world.api.delete(obj).must()
                world.api.create(by_hand).must()
            world.note("it is applied", git.reconcile("apps", "apps").ok and world.api.get(obj)["data"] == obj["data"])
            # What the person made anew is not Flux's to delete.
            assert is_deployed(world, git, "apps", []) == (how == "replace" or not world.guard)

        assert "it is applied" in twice(story).good

    def test_force_replaces_an_object_straight_after_a_rename(self, twice):
        def story(world, git):
            git.configure("new", force=True)
            git.commit(old=[frozen(world.ns, "1")])
            git.reconcile("old").must()
            git.orphan("old")
            for value in "12":
                git.commit(new=[frozen(world.ns, value)])
                git.reconcile("new")
            git.settle()

        twice(story)

    @pytest.mark.parametrize("permit", [{ADOPT_FROM: "none"}, {INTENT: "patch"}], ids=["adopt-from", "patch"])
    def test_force_does_not_replace_what_it_may_only_adopt_or_patch(self, twice, permit):
        def story(world, git):
            by_hand, changed = deployment(world.ns), deployment(world.ns)
            changed["spec"]["selector"]["matchLabels"] = changed["spec"]["template"]["metadata"]["labels"] = {"a": "b"}
            world.api.create(by_hand).must()
            world.watch(by_hand)
            git.configure("apps", force=True)
            git.commit(apps=[having(changed, permit)])
            for _ in range(3):
                assert ("match the live object" in git.reconcile("apps").output) == bool(world.guard)
            git.commit(apps=[having(by_hand, permit)])
            git.settle()

        assert "Deployment web survives" in twice(story).good
