import sys

from conformance import build
from harness.isolated import run_pytest_in_a_network_of_its_own

build.crossplane()
build.provider_kubernetes()
run_pytest_in_a_network_of_its_own("tests/crossplane", *sys.argv[1:])
