"""Keeps users' text inert in messages and in suggested commands."""

import re
import shlex

from upsert_guard.policy.marks import GUARD_MANAGER
from upsert_guard.policy.objects import Ref

_LONGEST = 400
_TRIGGER = re.compile("(immut)(able)", re.IGNORECASE)


def plain(text: str) -> str:
    """One bounded line with no control characters."""
    if len(text) > _LONGEST:
        text = text[:_LONGEST] + "..."
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shell_word(text: str) -> str:
    return shlex.quote(plain(text))


def target(ref: Ref) -> str:
    """The object as the arguments of a command."""
    return shell_word(ref.argument) + (f" -n {shell_word(ref.namespace)}" if ref.namespace else "")


def annotate(ref: Ref, pair: str) -> str:
    """Returns the command that sets an annotation. Flux would remove one that is set under kubectl's own name."""
    return f"kubectl annotate --field-manager={GUARD_MANAGER} --overwrite {target(ref)} {shell_word(pair)}"


def first_few(items: list[str], most: int = 5) -> str:
    rest = len(items) - most
    return ", ".join(plain(item) for item in items[:most]) + (f" and {rest} more" if rest > 0 else "")


def without_immutable(message: str) -> str:
    """Flux deletes an object whose refusal calls it immutable. Empty quotes break the word but not a shell command."""
    return _TRIGGER.sub(r"\1''\2", message) if "immut" in message.lower() else message
