"""For programs that listen on every address."""

import os
import sys

from harness import programs


def run_pytest_in_a_network_of_its_own(*args):
    """It takes the place of this process. Nothing can be fetched from inside."""
    programs.server_program("kube-apiserver", programs.K8S)
    for each in ("etcd", "kubectl", "helm"):
        programs.program(each)
    inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, "-m", "pytest", *args]
    os.execvp("unshare", ["unshare", "--map-root-user", "--net", *inside])
