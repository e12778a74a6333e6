"""Name patterns with at most one `*`: simple enough to mean the same in Python and in CEL."""

import msgspec


class Pattern(msgspec.Struct, frozen=True):
    prefix: str
    suffix: str = ""
    wild: bool = False
    ignore_case: bool = False
    # Names that begin with exactly this do not match.
    unless: str = ""

    @classmethod
    def parse(cls, text: str, ignore_case: bool = False) -> "Pattern":
        prefix, star, suffix = (text.lower() if ignore_case else text).partition("*")
        return cls(prefix, suffix, bool(star), ignore_case)

    def fill(self, instance: str) -> str:
        """A name that the pattern matches."""
        return self.prefix + instance + self.suffix if self.wild else self.prefix

    def capture(self, name: str) -> str | None:
        """What `*` stands for in the name (never nothing), an empty string if there is no `*`, or None."""
        if self.unless and name.startswith(self.unless):
            return None
        probe = name.encode().lower().decode() if self.ignore_case else name
        if not self.wild:
            return "" if probe == self.prefix else None
        start, end = len(self.prefix), len(name) - len(self.suffix)
        return (
            name[start:end] if end > start and probe.startswith(self.prefix) and probe.endswith(self.suffix) else None
        )


def patterns(*texts: str, ignore_case: bool = False) -> tuple[Pattern, ...]:
    return tuple(Pattern.parse(text, ignore_case) for text in texts)


def matches(candidates: tuple[Pattern, ...], name: str) -> bool:
    return any(pattern.capture(name) is not None for pattern in candidates)
