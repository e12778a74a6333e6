"""The real `flux bootstrap`. No pod can run here, so kustomize-controller's part is replayed."""

import json

import yaml

from harness import programs
from harness.control_plane import ControlPlane
from harness.git import git_server
from harness.guard import Guard
from harness.objects import config_map, having, marks, namespace
from harness.process import run
from harness.replay import Argo, Flux


def bootstrap(plane, url, attempt):
    """Runs it until it has applied everything, and waits for the controllers."""
    command = [programs.program("flux"), "bootstrap", "git", f"--url={url}", "--allow-insecure-http", "--silent"]
    process = plane.spawn(f"flux-{attempt}", [*command, "--token-auth", "--password=none"], env=plane.env)
    process.wait_until(lambda: "reconciled sync configuration" in process.log.read_text(), "the bootstrap")
    process.kill()


def test_flux_takes_over_its_own_installation(tmp_path):
    with ControlPlane() as plane, Guard(plane) as guard, git_server(tmp_path) as url:
        controller = Flux(plane.api, "flux-system")
        for attempt in range(2):
            bootstrap(plane, url, attempt)
            run("git", "clone", tmp_path / "fleet.git", tmp_path / str(attempt))
            built = run(programs.program("kustomize"), "build", tmp_path / str(attempt) / "flux-system").stdout
            objects = list(yaml.load_all(built, yaml.CSafeLoader))
            assert len(objects) > 30
            for obj in objects:
                reply = controller.sync(obj)
                assert (marks(reply.must()), "upsert-guard" in reply.warnings) == ({}, False)
        report = json.loads(guard.cli("scan", "-A", "-o", "json", check=False).stdout)
        assert (report["findings"], report["owners"][controller.id] >= len(objects)) == ([], True)
        assert controller.prune(objects[-1]).ok


def test_only_what_the_cli_applied_is_handed_over_and_only_to_flux(api, ns):
    suspended, applied = (config_map(ns, name, a="1") for name in ("suspended", "applied"))
    api.create(suspended).must()
    api.patch(suspended, {"data": {"suspend": "true"}}, "flux").must()
    assert Flux(api, "flux-system").sync(suspended).refused
    for obj in (applied, having(namespace(ns), labels={"a": "b"})):
        api.apply(obj, "flux").must()
        assert Argo(api, "apps").sync(obj).refused
        assert Flux(api, "flux-system").sync(obj).ok
