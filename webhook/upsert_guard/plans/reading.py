"""Tells which tool made a plan. No error quotes it, since a plan holds secrets."""

import json

from upsert_guard.documents.sources import describe, read_text
from upsert_guard.errors import GuardError
from upsert_guard.plans import pulumi, terraform
from upsert_guard.plans.steps import MALFORMED, Plan

MOST_MEBIBYTES = 64


def read(path: str) -> Plan:
    try:
        document = json.loads(read_text(path, MOST_MEBIBYTES))
        if "planned_values" in document or "resource_changes" in document:
            return terraform.read(document)
        if (
            "changeSummary" in document
            or "diagnostics" in document
            or any(each.get("urn") for each in document["steps"])
        ):
            return pulumi.read(document)
    except json.JSONDecodeError as error:
        raise GuardError(f"{describe(path)} is not JSON: {error.msg} at line {error.lineno}") from None
    except MemoryError:
        raise GuardError(f"{describe(path)} is too large for the memory that this command may use") from None
    except MALFORMED:
        pass
    raise GuardError(f"{describe(path)} is not the output of `terraform show -json PLAN` or `pulumi preview --json`")
