import shutil

import pytest
import yaml

from e2e.conftest import api, foreign, ns, plane  # noqa: F401
from harness import pki
from harness.guard import Guard


@pytest.fixture(scope="session")
def guard(plane):  # noqa: F811
    with Guard(plane, {"profile": "production"}) as started:
        yield started
        assert started.metric("errors_total", task="internal") == 0


@pytest.fixture(scope="session")
def certificates(plane):  # noqa: F811
    """One certificate serves as the CA, the servers' and the client's."""
    (folder := plane.dir / "crossplane-tls").mkdir()
    certificate, key = pki.self_signed(folder, "crossplane")
    for name, source in {"ca.crt": certificate, "tls.crt": certificate, "tls.key": key}.items():
        shutil.copy(source, folder / name)
    return folder


@pytest.fixture(scope="session")
def define_kinds(plane):  # noqa: F811
    def define(folder):
        for file in (folder / "crds").iterdir():
            definition = yaml.load(file.read_text(), yaml.CSafeLoader)
            definition["spec"].pop("conversion", None)  # Only the stored version is used.
            plane.api.create(definition).must()
        plane.kubectl("wait", "--for=condition=Established", "crd", "--all")

    return define
