import pytest

from conformance.pulumi_stack import Stack
from conformance.tools import Application, Kustomization
from e2e.conftest import api, foreign, ns, plane, spare, spare_ns  # noqa: F401
from harness.guard import Guard
from harness.strict import STRICT


@pytest.fixture(scope="session")
def guard(plane):  # noqa: F811
    """Every rule is enforced, so that each test also shows that the tool's ordinary deletes pass."""
    with Guard(plane, STRICT) as started:
        yield started
        assert started.metric("errors_total", task="internal") == 0


@pytest.fixture
def stack(guard, tmp_path):
    return Stack(guard.plane, tmp_path)


@pytest.fixture(params=[Kustomization, Application], ids=["flux", "argocd"])
def gitops(request, guard):
    """Makes instances of each GitOps tool in turn."""
    return lambda name: request.param(guard.plane, name)


def pytest_configure(config):
    # Pulumi's Automation API leaves the event loop of each inline program open.
    config.addinivalue_line("filterwarnings", "ignore::ResourceWarning")
    config.addinivalue_line("filterwarnings", "ignore::pytest.PytestUnraisableExceptionWarning")
