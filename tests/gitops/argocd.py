"""What is particular to Argo CD."""

import json
from contextlib import nullcontext

import pytest

from gitops.bystanders import Bystanders, is_deployed
from gitops.chance import Chance
from gitops.moves import Moves, begin_move
from gitops.patches import Patches
from gitops.protection import Protection
from harness.gitops import BROKEN, REGISTERED, SYNC_OPTIONS
from harness.objects import PROTECTED, binding, config_map, having, namespace, volume_claim
from harness.strict import STRICT


class ArgoStories(Bystanders, Moves, Patches, Protection, Chance):
    def test_a_namespace_that_it_created_can_be_added_to_git(self, twice):
        def story(world, git):
            home, obj = f"{world.ns}-home", config_map(f"{world.ns}-home", a="1")
            git.configure("apps", CreateNamespace=True, into=home)
            git.commit(apps=[obj])
            git.reconcile("apps").must()
            world.api.label(namespace(home), {"team": "a"}).must()
            git.commit(apps=[obj, namespace(home)])
            git.settle()

        twice(story)

    def test_a_refused_sync_leaves_no_trace_that_lets_a_forced_replace_through(self, twice):
        def story(world, git):
            obj = config_map(world.ns, a="1")
            world.plane.kubectl("apply", "-f", "-", stdin=json.dumps(obj))
            before = world.api.get(obj)
            for options in ("ServerSideApply=true", "Replace=true,Force=true"):
                git.commit(apps=[having(obj, {SYNC_OPTIONS: options})])
                result = git.reconcile("apps")
                assert not world.guard or (result.refused, world.api.get(obj)) == (True, before)

        twice(story)

    def test_two_applications_that_exchange_claims_finish_as_the_refusal_advises(self, twice):
        def story(world, git):
            first, second = volume_claim(world.ns, "first"), volume_claim(world.ns, "second")
            git.commit(a=[first], b=[second])
            git.reconcile("a", "b").must()
            world.watch(first, second)
            git.commit(a=[second], b=[first])
            assert all(git.reconcile(folder).refused for folder in "ab") == bool(world.guard)
            git.finish_deletes([first, second])
            git.settle()

        assert {f"PersistentVolumeClaim {name} survives" for name in ("first", "second")} <= twice(story).good

    def test_a_claim_waits_for_an_application_that_has_another_name_for_the_cluster(self, twice):
        def story(world, git):
            git.configure("old", cluster={"server": world.plane.url})
            git.configure("new", cluster={"name": REGISTERED})
            folder, _ = begin_move(world, git)
            git.reconcile("new", "old")
            git.commit(new=folder)
            git.settle()

        assert "PersistentVolumeClaim data survives" in twice(story).good

    def test_an_application_for_another_cluster_holds_nothing(self, twice):
        def story(world, git):
            claim, spoke = volume_claim(world.ns), git.manifest("spoke")
            git.commit(apps=[claim])
            git.reconcile("apps").must()
            # The spoke has a guard of its own, which has refused it.
            refusal = 'admission webhook "updates.upsert-guard.io" denied the request: it belongs to another'
            spoke["metadata"]["namespace"], spoke["spec"]["destination"] = world.ns, {"name": "spoke"}
            listed = {"kind": claim["kind"], **claim["metadata"]}
            status = {"resources": [listed], "operationState": {"phase": "Failed", "message": refusal}}
            world.api.create(spoke | {"status": status}).must()
            world.note("it is pruned", is_deployed(world, git, "apps", []))

        assert "it is pruned" in twice(story).good

    @pytest.mark.parametrize("other", ["has a YAML error", "has another name for the cluster"])
    def test_a_shared_namespace_stays_for_an_application_that(self, twice, other):
        def story(world, git):
            shared = namespace(f"{world.ns}-shared")
            if "name" in other:
                git.configure("other", cluster={"name": REGISTERED})
            git.commit(other=[shared], apps=[shared])
            git.reconcile("other", "apps").must()
            world.watch(shared)
            git.commit(other=[shared, BROKEN] if "YAML" in other else [shared], apps=[])
            assert git.reconcile("apps").refused == bool(world.guard)
            git.finish_deletes([shared])
            git.commit(other=[shared])
            git.settle()

        assert any(each.endswith("shared survives") for each in twice(story).good)

    def test_a_renamed_application_for_a_registered_cluster_prunes_at_once(self, twice):
        def story(world, git):
            kept, dropped = config_map(world.ns, "kept", a="1"), config_map(world.ns, "dropped", a="1")
            for folder in ("old", "new"):
                git.configure(folder, cluster={"server": world.plane.url})
            git.commit(old=[kept, dropped])
            git.reconcile("old").must()
            git.orphan("old")
            git.commit(new=[kept, dropped])
            git.reconcile("new").must()
            assert is_deployed(world, git, "new", [kept])
            git.delete("new")
            world.note("the rest goes with it", not world.api.exists(kept))

        assert "the rest goes with it" in twice(story).good

    @pytest.mark.parametrize("users", ["a", "abc"], ids=["less a subject", "with one more"])
    def test_a_replace_of_anothers_binding_fails_in_the_open(self, twice, users):
        def story(world, git):
            before = world.api.create(binding(world.ns, users="ab")).must()
            git.configure("apps", Replace=True)
            git.commit(apps=[binding(world.ns, users=users)])
            assert git.reconcile("apps").refused == bool(world.guard)
            assert (world.api.get(before) == before) == bool(world.guard)

        twice(story)

    def test_a_claim_that_is_moved_on_from_a_refused_application_is_held_too(self, twice):
        def story(world, git):
            folder, blocker = begin_move(world, git)
            git.reconcile("new")
            git.commit(new=[blocker], third=folder)
            git.reconcile("old", "third")
            git.commit(new=[])
            git.settle()

        twice(story)


class ClientSideStories(ArgoStories):
    """Only a client-side sync runs `auth reconcile`."""

    @pytest.mark.parametrize("kind", ["RoleBinding", "ClusterRoleBinding"])
    def test_anothers_binding_fails_the_sync_and_stays_as_it_was(self, twice, kind):
        def story(world, git):
            before = world.api.create(binding(world.ns, kind)).must()
            git.commit(apps=[binding(world.ns, kind, users="b")])
            result = git.reconcile("apps")
            if world.guard:
                assert (result.refused, "would take it over" in result.output) == (True, True)
                assert world.api.get(before) == before
            git.commit(apps=[])
            git.settle()

        twice(story)

    @pytest.mark.parametrize("whose", ["its own, after a rename", "another's", "protected", "protected, in an outage"])
    def test_a_binding_with_another_role_is_replaced_and_nothing_crashes(self, twice, whose):
        def story(world, git):
            if whose.startswith("its own"):
                git.commit(old=[binding(world.ns)])
                git.reconcile("old").must()
                git.orphan("old")
                git.commit(apps=[binding(world.ns)])
                git.reconcile("apps").must()
            else:
                labels = {PROTECTED: "manual"} if "protected" in whose else None
                world.api.create(having(binding(world.ns), labels=labels)).must()
            git.commit(apps=[binding(world.ns, role="edit")])
            with world.outage() if "outage" in whose else nullcontext():
                git.settle()

        guarded = twice(story, config=STRICT)
        if whose in ("another's", "protected"):
            assert guarded.guard.log(name=guarded.ns, outcome="warned", reason="unrefusable")

    def test_anothers_binding_crashes_nothing_in_an_outage(self, twice):
        def story(world, git):
            world.api.create(binding(world.ns)).must()
            git.commit(apps=[binding(world.ns, users="b")])
            with world.outage():
                git.settle()

        twice(story)
