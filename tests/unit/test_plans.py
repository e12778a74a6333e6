"""What `check` makes of input that no tool would give, and what it writes of it."""

import json

import pytest

from upsert_guard.cli.check import _as_markdown
from upsert_guard.errors import GuardError
from upsert_guard.plans import reading
from upsert_guard.preflight.check import Answer, Result


def read(tmp_path, document):
    (tmp_path / "plan").write_text(document if isinstance(document, str) else json.dumps(document))
    return reading.read(str(tmp_path / "plan"))


def change(kind, after, action="create"):
    return {
        "resource_changes": [
            {
                "address": "a",
                "mode": "managed",
                "type": kind,
                "change": {"actions": [action], "before": None, "after": after},
            }
        ]
    }


def step(operation):
    return {
        "op": operation,
        "urn": "a",
        "oldState": {"custom": True, "type": "kubernetes:core/v1:ConfigMap", "id": "shop/x"},
    }


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        ("", "is not JSON"),
        ('{"hunter2": ', "is not JSON"),
        ("[" * 100_000, "is not the output of"),
        ("7", "is not the output of"),
        ({"format_version": "1.0", "values": {"hunter2": 1}}, "is not the output of"),
        ({"deployment": {"hunter2": 1}}, "is not the output of"),
        ({"steps": ["hunter2"]}, "is not the output of"),
        (change("kubernetes_manifest", {"manifest": "hunter2"}), "is not the output of"),
    ],
    ids=range(8),
)
def test_what_is_no_plan_is_an_error_that_quotes_none_of_it(tmp_path, document, cause):
    with pytest.raises(GuardError, match=cause) as raised:
        read(tmp_path, document)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("document", "why"),
    [
        ({"planned_values": {}, "errored": True}, "ended in an error"),
        ({"planned_values": {}, "deferred_changes": [{"resource_change": {"address": "a"}}]}, "deferred"),
        ({"diagnostics": [{"severity": "error", "message": "hunter2"}]}, "ended in an error"),
        (change("helm_release", {}), "helm template"),
        (change("kubectl_manifest", {"yaml_body": "hunter2: ["}), "not a valid manifest"),
        (change("kubernetes_manifest", {"manifest": {"apiVersion": "v1", "kind": "A"}}), "only during the apply"),
        (change("kubernetes_manifest", {}, "hunter2"), "does not know"),
        ({"steps": [step("hunter2")]}, "does not know"),
    ],
)
def test_what_cannot_be_judged_is_listed(tmp_path, document, why):
    ((_, given),) = read(tmp_path, document).unjudged
    assert (why in given, "hunter2" in given) == (True, False)


def test_a_delete_that_an_earlier_update_left_pending_is_judged(tmp_path):
    (only,) = read(tmp_path, {"steps": [step("delete-replaced")]}).steps
    assert (only.action, only.target.meta.name) == ("delete", "x")


def test_markdown_keeps_users_text_inert():
    text = _as_markdown([Result("a|b\n@team", None, Answer("risk", "", "``[x](y)`` <b>"))], "Summary.", [])
    assert text.splitlines()[-1] == "| risk | ` a\\|b @team ` | ``` ``[x](y)`` <b> ``` |"
