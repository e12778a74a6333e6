"""Builds the `protect` rules. One that could never match is an error, since it would protect nothing in silence."""

import re

from upsert_guard.config.matching import checked_patterns, is_key
from upsert_guard.config.schema import Protect
from upsert_guard.errors import GuardError
from upsert_guard.policy.objects import Key
from upsert_guard.policy.patterns import Pattern
from upsert_guard.policy.protect import ProtectRule
from upsert_guard.policy.scope import may_judge

# The filters repeat the rules, and `kubectl apply` keeps a copy of a webhook configuration only up to 256 KiB.
MOST_RULES, MOST_VALUES, MOST_CHARACTERS = 32, 200, 4000
KIND = r"[A-Z][A-Za-z0-9]*(\.[a-z0-9]+([.-][a-z0-9]+)*)?"


def build_rules(given: tuple[Protect, ...]) -> tuple[ProtectRule, ...]:
    texts = [text for each in given for field in (each.kinds, each.namespaces, each.names) for text in field or ()]
    texts += [name + value for each in given for name, value in (each.labels or {}).items()]
    if len(given) > MOST_RULES or len(texts) > MOST_VALUES or sum(map(len, texts)) > MOST_CHARACTERS:
        raise GuardError(
            f"protect takes up to {MOST_RULES} rules, with {MOST_VALUES} values and {MOST_CHARACTERS} characters "
            "in all; use patterns or labels"
        )
    return tuple(_rule(index, each) for index, each in enumerate(given))


def _rule(index: int, given: Protect) -> ProtectRule:
    key = f"protect[{index}]"
    if given == Protect():
        raise GuardError(f"{key} would match every object; give it kinds, namespaces, names or labels")
    return ProtectRule(
        index,
        _kinds(given.kinds or (), f"{key}.kinds"),
        _names(given.namespaces or (), f"{key}.namespaces", "[a-z0-9*-]+"),
        _names(given.names or (), f"{key}.names", r"[^\s/%]+"),
        _labels(given.labels or {}, f"{key}.labels"),
    )


def _kinds(texts: tuple[str, ...], key: str) -> tuple[str, ...]:
    for text in texts:
        if not re.fullmatch(KIND, text):
            raise GuardError(f"{key} has {text!r}; write a kind as in a manifest: Secret, or Issuer.cert-manager.io")
        if not may_judge(text):
            raise GuardError(f"{key} has {text!r}, which the guard never sees")
    return texts


def _names(texts: tuple[str, ...], key: str, form: str) -> tuple[Pattern, ...]:
    for text in texts:
        if not re.fullmatch(form, text):
            raise GuardError(f"{key} has {text!r}, which is not a valid name or pattern")
    return (Pattern("", wild=True),) if "*" in texts else checked_patterns(texts, key)


def _labels(given: dict[str, str], key: str) -> tuple[tuple[Key, str], ...]:
    for name, value in given.items():
        if not is_key(name) or not re.fullmatch(r"[\w.-]{0,63}", value, re.ASCII):
            raise GuardError(f"{key} has {name!r}: {value!r}, which no label can be")
    return tuple((Key("labels", name), given[name]) for name in sorted(given))
