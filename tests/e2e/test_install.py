"""Installing, checking and removing the guard on a real API server. No kubelet runs, so no pod ever starts."""

import base64
import json

import pytest

from harness import ROOT, pki
from harness.control_plane import ControlPlane
from harness.guard import Guard, cli
from harness.objects import CONTRIBUTORS, MODE, OWNER, config_map, having, marks, namespace
from harness.process import eventually, free_port
from harness.replay import Plain

MUTATING = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": "MutatingWebhookConfiguration",
    "metadata": {"name": "upsert-guard"},
}
VALIDATING = MUTATING | {"kind": "ValidatingWebhookConfiguration"}


def doctor(plane):
    result = cli(plane, "doctor", "-o", "json", check=False)
    failed = {each["check"]: each["detail"] for each in json.loads(result.stdout) if each["status"] == "failed"}
    assert result.returncode == int(bool(failed))
    return failed


@pytest.mark.parametrize("way", ["kustomize", "helm"])
def test_a_first_install_and_a_second_do_not_wait_for_the_guard(way):
    with ControlPlane() as plane:
        for _ in range(2):
            if way == "kustomize":
                result = plane.kubectl("apply", "-k", ROOT / "manifests")
            else:
                plane.kubectl("apply", "-f", ROOT / "manifests/base/namespace.yaml")
                result = plane.helm(
                    "upgrade", "--install", "upsert-guard", ROOT / "manifests/chart", "-n", "upsert-guard"
                )
            assert [line for line in result.stderr.splitlines() if "'sortOptions'" not in line] == []
        # The namespace enforces the restricted level, so pods that exist have met it.
        eventually(lambda: len(plane.api.send("GET", "/api/v1/namespaces/upsert-guard/pods").body["items"]) == 2)
        assert {"trusted", "reachable"} == set(doctor(plane))
        assert plane.api.apply(config_map("default", a="1"), "Terraform").ok

        # Out of the cluster, a replica still makes the certificate that the Service's name needs.
        replica = Guard(plane, self_managed=True)
        replica.start()
        eventually(lambda: "trusted" not in doctor(plane))
        assert "upsert-guard.upsert-guard.svc" in str(replica.served().extensions)
        replica.process.kill()

        cli(plane, "uninstall")
        kinds = "all,cm,secret,sa,role,rolebinding,pdb,clusterrole,clusterrolebinding,mutatingwebhookconfiguration"
        eventually(
            lambda: not plane.kubectl("get", kinds, "-A", "-l", "app.kubernetes.io/name=upsert-guard").stdout, every=0.5
        )
        assert plane.api.delete(namespace("upsert-guard")).ok


@pytest.mark.parametrize("mode", ["enforce", "audit", "off"])
def test_doctor_passes_a_sound_installation_and_changes_nothing(spare, mode):
    with Guard(spare, {"mode": mode}) as guard:
        before = spare.api.get(namespace("kube-node-lease"))
        assert doctor(spare) == {}
        assert ("was caught" in guard.cli("doctor").stdout) == (mode != "off")
        assert spare.api.get(namespace("kube-node-lease")) == before
        assert spare.api.gone(namespace("upsert-guard-doctor"))
        assert guard.metric("decisions_total", outcome="denied") == 0


def test_doctor_names_each_fault(spare, tmp_path):
    assert set(doctor(spare)) == {"registered"}
    with Guard(spare) as guard:
        guard.config.write_text("tools: {kubectl: on}")
        guard.register()
        assert set(doctor(spare)) == {"filter"}

        stranger = base64.b64encode(pki.self_signed(tmp_path, "stranger")[0].read_bytes()).decode()
        for each in (MUTATING, VALIDATING):
            hooks = range(len(spare.api.get(each)["webhooks"]))
            patch = [
                {"op": "replace", "path": f"/webhooks/{i}/clientConfig/caBundle", "value": stranger} for i in hooks
            ]
            spare.api.patch(each, patch).must()
        eventually(lambda: set(doctor(spare)) == {"trusted", "reachable"})

        guard.register()
        guard.process.kill()
        eventually(lambda: "connection refused" in doctor(spare).get("reachable", ""))
        spare.kubectl("delete", "clusterrolebinding", "upsert-guard")
        assert "no Events are written" in guard.cli("doctor", check=False).stdout


def test_uninstall_keeps_marks_unless_it_purges(spare, spare_ns):
    api = spare.api
    adopted, own = config_map(spare_ns, "adopted", a="1"), config_map(spare_ns, "own")
    with Guard(spare) as guard:
        api.create(having(adopted, {"note": "kept", CONTRIBUTORS: "helm"})).must()
        api.annotate(adopted, {OWNER: "pulumi"}).must()
        api.apply(having(config_map(spare_ns, "adopted"), labels={"a": "b"}), "Terraform").must()
        Plain(api, "Terraform", "terraform").sync(own).must()
        api.label(namespace(spare_ns), {MODE: "enforce"}).must()
        guard.process.kill()
        assert guard.cli("uninstall").stdout.startswith("ValidatingWebhookConfiguration upsert-guard deleted\nMutating")
        assert marks(api.get(adopted))["protected"] == "adopted"
        guard.cli("uninstall", "--purge")
    for obj in (adopted, own, namespace(spare_ns)):
        assert "upsert-guard" not in json.dumps(api.get(obj))
    assert (api.get(adopted)["metadata"]["annotations"], api.get(adopted)["data"]) == ({"note": "kept"}, {"a": "1"})


def test_an_older_server_gets_a_clear_message():
    with ControlPlane("1.29", controllers=False) as old:
        for command in (["serve", "--port", free_port(), "--metrics-port", free_port()], ["scan"], ["doctor"]):
            result = cli(old, *command, check=False)
            assert result.returncode
            assert "Kubernetes 1.30 or newer is needed" in result.stderr + result.stdout
        assert "kubeVersion" in old.helm("install", "guard", ROOT / "manifests/chart", check=False).stderr


def test_configured_text_stays_text_in_cel(spare, spare_ns):
    odd, foreign = 'it\'s "odd" \\ (é) || true.', config_map(spare_ns, a="1")
    spare.api.create(foreign).must()
    with Guard(
        spare, {"tools": {"odd": {"managers": [f"{odd}*)"]}}, "exempt": {"users": [odd], "groups": [f"*{odd}"]}}
    ) as guard:
        assert "odd:x would take it over" in spare.api.apply(foreign, f"{odd}x)").message
        own = config_map(spare_ns, "own", a="1")
        spare.api.apply(own, f"{odd}x)").must()
        guard.process.kill()
        assert spare.api.apply(own, f"{odd}x)").ok
        assert spare.api.apply(foreign, "Terraform", user="bob").failed_closed
        assert spare.api.apply(
            foreign, "Terraform", user="bob", groups=[f"x{odd}".encode().decode("latin-1")], dry=True
        ).ok
