"""Runs pytest in a network namespace of its own, since Argo CD listens on every address."""

import os
import shutil
import sys

from harness import programs
from harness.isolated import run_pytest_in_a_network_of_its_own

binary = shutil.which(os.environ.get("ARGOCD") or "")
if not binary:
    sys.exit("Name an `argocd` binary of version 3: make argocd-test ARGOCD=PATH")
programs.program("redis-server")
os.environ["ARGOCD"] = os.path.abspath(binary)
run_pytest_in_a_network_of_its_own("tests/argocd", *sys.argv[1:])
