"""`make demo` and `make playground`."""

import json
import signal
import sys
from pathlib import Path

from harness import programs
from harness.control_plane import ControlPlane
from harness.guard import EXECUTABLE, Guard
from harness.objects import config_map

OLD, NEW = "pulumi-kubernetes-1a2b3c4d", "pulumi-kubernetes-5e6f7a8b"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GET, DELETE = (f"kubectl {verb} configmap orders -n shop" for verb in ("get", "delete"))


def apply_as(manager):
    return f"kubectl apply --server-side --field-manager={manager} -f orders.json"


def say(text):
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n{text}", flush=True)


def show(plane, command, succeeds=True):
    result = plane.shell(command, cwd=plane.dir, check=False)
    print(f"$ {command}\n{result.stdout}{result.stderr}", end="", flush=True)
    if (result.returncode == 0) != succeeds:
        sys.exit(f"The demo expected this command to {'succeed' if succeeds else 'fail'}.")


def demo(plane):
    plane.kubectl("create", "namespace", "shop")
    (plane.dir / "orders.json").write_text(json.dumps(config_map("shop", "orders", queue="orders.v1")))

    say("1. No guard. A renamed Pulumi resource is applied under a new field manager, and the old one is deleted.")
    print("   (kubectl plays Pulumi's part, with the same requests.)")
    for command in (apply_as(OLD), apply_as(NEW), DELETE):
        show(plane, command)
    show(plane, GET, succeeds=False)

    say("2. The same rename with the guard.")
    with Guard(plane) as guard:
        show(plane, apply_as(OLD))
        show(plane, apply_as(NEW), succeeds=False)

        say("3. An adoption with consent.")
        show(plane, "upsert-guard adopt configmap/orders -n shop --owner pulumi")
        show(plane, apply_as(NEW))

        say("4. The old resource's delete is blocked, and the object lives.")
        show(plane, DELETE, succeeds=False)
        show(plane, f"{GET} --show-labels")

        say("5. The counters.")
        for line in guard.get("/metrics").data.decode().splitlines():
            if line.startswith("upsert_guard_decisions_total") and not line.endswith(" 0.0"):
                print(line)


def playground(plane):
    with Guard(plane, {"audit": {"interval": "1m"}}) as guard:
        folders = ":".join(str(Path(each).parent) for each in (EXECUTABLE, programs.program("kubectl")))
        say("A guarded control plane is running. It has no nodes. In another terminal:")
        print(f'export KUBECONFIG={plane.kubeconfig}\nexport PATH="{folders}:$PATH"')
        print(f"\nMetrics: http://127.0.0.1:{guard.metrics_port}/metrics\nLog: {guard.process.log}")
        say("Press Ctrl-C to stop it and remove everything.")
        while True:
            signal.pause()


def stop(*_):
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # A second Ctrl-C must not cut the clean-up short.
    raise KeyboardInterrupt


if __name__ == "__main__":
    for number in STOP_SIGNALS:
        signal.signal(number, stop)
    print("Starting etcd, kube-apiserver and kube-controller-manager on loopback...", flush=True)
    try:
        with ControlPlane() as started:
            (playground if "--playground" in sys.argv else demo)(started)
    except KeyboardInterrupt:
        print("\nStopped, and everything is removed.")
        sys.exit(0 if "--playground" in sys.argv else 130)
