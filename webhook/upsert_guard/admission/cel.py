"""Small pieces of CEL. Configured text enters an expression only through `quote`."""

import json
import re
from collections.abc import Iterable

from upsert_guard.policy.objects import Key
from upsert_guard.policy.patterns import Pattern

OLD, NEW = "oldObject.metadata", "object.metadata"


def quote(text: str) -> str:
    escaped = json.dumps(text, ensure_ascii=False)[1:-1].replace('\\"', '"').replace("'", "\\'")
    return f"'{escaped}'"


def listing(texts: Iterable[str]) -> str:
    return f"[{', '.join(quote(text) for text in texts)}]"


def _join(operator: str, neutral: str, terms: tuple[str, ...]) -> str:
    kept = [term for term in terms if term and term != neutral]
    return f"({f' {operator} '.join(kept)})" if len(kept) > 1 else kept[0] if kept else neutral


def all_of(*terms: str) -> str:
    """Empty terms are left out. The others run left to right, so the one that most often ends it goes first."""
    return "false" if "false" in terms else _join("&&", "true", terms)


def any_of(*terms: str) -> str:
    return "true" if "true" in terms else _join("||", "false", terms)


def negate(term: str) -> str:
    return {"true": "false", "false": "true"}.get(term, f"!({term})")


def choose(branches: Iterable[tuple[str, str]], otherwise: str) -> str:
    return "(" + "".join(f"{condition} ? {value} : " for condition, value in branches) + otherwise + ")"


def let(name: str, value: str, condition: str) -> str:
    """matchConditions have no variables, so a one-element list binds one."""
    return f"[{value}].exists({name}, {condition})"


def value(meta: str, key: Key) -> str:
    return f"{meta}.?{key.where}[?{quote(key.name)}].orValue('')"


def present(meta: str, key: Key) -> str:
    return f"{meta}.?{key.where}[?{quote(key.name)}].hasValue()"


def some_entry(meta: str, name: str, condition: str) -> str:
    return f"{meta}.?managedFields.orValue([]).exists({name}, {condition})"


def lists(entry: str, key: Key) -> str:
    return f"{entry}.?fieldsV1[?'f:metadata'][?'f:{key.where}'][?{quote('f:' + key.name)}].hasValue()"


def is_kind(kinds: Iterable[tuple[str, str]]) -> str:
    return f"request.kind.group + '/' + request.kind.kind in {listing(f'{group}/{kind}' for group, kind in kinds)}"


def fits(text: str, pattern: Pattern) -> str:
    probe = f"{text}.lowerAscii()" if pattern.ignore_case else text
    if not pattern.wild:
        return f"{probe} == {quote(pattern.prefix)}"
    return all_of(
        pattern.prefix and f"{probe}.startsWith({quote(pattern.prefix)})",
        pattern.suffix and f"{probe}.endsWith({quote(pattern.suffix)})",
        f"size({text}) > {len(pattern.prefix + pattern.suffix)}",
        pattern.unless and f"!{text}.startsWith({quote(pattern.unless)})",
    )


def capture(text: str, pattern: Pattern) -> str:
    end = f", size({text}) - {len(pattern.suffix)}" if pattern.suffix else ""
    return f"{text}.substring({len(pattern.prefix)}{end})"


def matches(text: str, patterns: Iterable[Pattern]) -> str:
    """Small to plan but slow to run, so it belongs on a rare branch.

    The expression is in two parts because the planner would compile a constant one whether it is reached or not.
    """
    options = dict.fromkeys(_regex(pattern) for pattern in patterns)
    return f"{text}.matches('^' + {quote('(' + '|'.join(options) + ')$')})" if options else "false"


def _regex(pattern: Pattern) -> str:
    prefix, suffix = (re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", part) for part in (pattern.prefix, pattern.suffix))
    body = f"{prefix}.+{suffix}" if pattern.wild else prefix
    return f"(?i:{body})" if pattern.ignore_case else body
