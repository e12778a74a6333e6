"""Owner ids: `tool` or `tool:instance`."""

NOBODY = "none"


def owner_id(tool: str, instance: str) -> str:
    return f"{tool}:{instance}" if instance else tool


def tool_of(owner: str) -> str:
    return owner.partition(":")[0]


def instance_of(owner: str) -> str:
    return owner.partition(":")[2]


def is_bare(owner: str) -> bool:
    """A bare id names a tool and no instance."""
    return ":" not in owner


def covers(owner: str, claimant: str) -> bool:
    """`pulumi` covers `pulumi:1a2b`, and each id covers itself."""
    return owner in (claimant, tool_of(claimant))
