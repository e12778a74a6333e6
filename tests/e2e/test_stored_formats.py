"""What the first release stored still opens whole."""

import base64
import json
from pathlib import Path

import yaml

from e2e.test_availability import bundles
from harness.guard import Guard
from harness.objects import config_map, namespace
from harness.process import eventually
from harness.replay import Pulumi

ADOPTED, NAME_ONLY, SECRET, LEASE = yaml.safe_load_all(Path(__file__).with_name("format_1.yaml").read_text())


def restore(api, stored):
    api.delete(stored)
    api.create(stored).must()
    entries = stored["metadata"].get("managedFields")
    return api.patch(stored, {"metadata": {"managedFields": entries}}).must()


def test_format_1(spare):
    api = spare.api
    for name in ("shop", "upsert-guard"):
        api.create(namespace(name))
    _, _, secret, _ = [restore(api, each) for each in (ADOPTED, NAME_ONLY, SECRET, LEASE)]
    audit = json.loads(LEASE["metadata"]["annotations"]["upsert-guard.io/audit"])
    with Guard(spare, {"audit": {"enabled": True, "interval": "36500d"}}, self_managed=True) as guard:
        assert "pulumi:aaaa adopted it from none" in api.delete(ADOPTED).message
        assert Pulumi(api, "aaaa").update(config_map("shop", "adopted", a="2")).ok
        assert "belongs to terraform" in Pulumi(api, "aaaa").upsert(config_map("shop", "name-only")).message
        assert api.apply(config_map("shop", "name-only", a="1"), "Terraform").warnings == ""
        assert (api.get(SECRET), bundles(api)) == (secret, {base64.b64decode(SECRET["data"]["ca.crt"])})
        eventually(lambda: guard.metric("audit_last_complete_timestamp_seconds") == audit["completed"], every=0.5)
        assert guard.metric("audit_findings", finding="adopted") == audit["summary"]["findings"]["adopted"]
    for each in (SECRET, LEASE):
        api.delete(each).must()
