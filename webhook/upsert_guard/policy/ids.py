"""Owner ids: `tool` or `tool:instance`."""

NOBODY = "none"


def owner_id(tool: str, instance: str) -> str:
    return f"{tool}:{instance}" if instance else tool


def tool_of(owner: str) -> str:
    return owner.partition(":")[0]


def is_bare(owner: str) -> bool:
    return ":" not in owner


def covers(owner: str, claimant: str) -> bool:
    return owner in (claimant, tool_of(claimant))
