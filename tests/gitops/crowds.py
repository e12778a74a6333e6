"""Moves and refusals among thousands of instances. The others only exist: no controller reconciles them."""

from gitops import Stories
from gitops.bystanders import is_deployed, refuse
from harness.gitops import fill_with_instances
from harness.objects import config_map, volume_claim


class Crowds(Stories):
    def test_among_3000_instances_a_claim_waits_and_a_config_map_does_not(self, twice):
        def story(world, git):
            claim, first, second = volume_claim(world.ns), *(config_map(world.ns, name, a="1") for name in "xy")
            git.commit(old=[claim], team=[first, second])
            git.reconcile("old", "team").must()
            world.watch(claim)
            if world.guard:
                fill_with_instances(git, 3000)
            # An answer that was kept from this prune would not know the instance that comes next.
            assert is_deployed(world, git, "team", [second])
            git.commit(old=[], new=[claim])
            refuse(world, git, "new")
            git.reconcile("old")
            git.commit(new=[claim])
            git.settle()
            world.note("another team prunes", is_deployed(world, git, "team", []))

        assert {"PersistentVolumeClaim data survives", "another team prunes"} <= twice(story).good
