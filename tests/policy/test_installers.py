"""`flux bootstrap` applies Flux's own objects, and a Kustomization then takes them over."""

import pytest

from harness.stories import OWNER, answer, by, edit, judge, kustomization, release

FLUX = by("kustomize-controller", kustomization("flux-system"))
CASES = {
    "applied by the CLI": ([by("flux")], FLUX, "allowed owner"),
    "made by hand, then applied by the CLI": ([edit("kubectl-create"), by("flux")], FLUX, "allowed owner"),
    "only edited by the CLI": ([edit("kubectl-create"), edit("flux")], FLUX, "denied foreign"),
    "another tool's": ([by("pulumi-kubernetes-a"), by("flux")], FLUX, "denied foreign"),
    "promised to another tool": ([by("flux"), by("", {OWNER: "terraform"})], FLUX, "denied foreign"),
    "claimed by another tool": ([by("flux")], by("helm", release("web")), "denied foreign"),
}


@pytest.mark.parametrize(("story", "write", "expected"), CASES.values(), ids=CASES)
def test_an_object(story, write, expected):
    assert answer(judge(story, write)) == expected
