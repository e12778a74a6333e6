"""The manual's commands, so that tests run them as they are written."""

import re

from harness import ROOT


def commands(page, heading):
    """The shell blocks under one heading, as one script."""
    text = (ROOT / page).read_text()
    section = re.search(rf"^##+ {re.escape(heading)}\n(.*?)(?=^##+ |\Z)", text, re.MULTILINE | re.DOTALL)[1]
    blocks = re.findall(r"^```sh\n(.*?)^```", section, re.MULTILINE | re.DOTALL)
    assert blocks, f"no commands under {heading!r} in {page}"
    return "".join(blocks)


def recipe(page, heading, namespace):
    """The manual's examples are in the namespace `shop`."""
    return commands(f"docs/{page}", heading).replace("shop", namespace)
