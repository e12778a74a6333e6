"""Every configuration key, with its default. In the file, keys are camelCase."""

from dataclasses import dataclass, field
from datetime import timedelta

from upsert_guard.policy.marks import Mode


@dataclass(frozen=True)
class ToolSettings:
    """For a built-in tool, `managers` adds patterns, and any other key that is set replaces the built-in value."""

    enabled: bool = True
    managers: tuple[str, ...] = ()
    ignore_case: bool = False
    instance_labels: tuple[str, ...] = ()
    instance_annotations: tuple[str, ...] = ()
    moves: bool | None = None
    deletes_when_refused: bool | None = None
    warn_on_dry_run: bool | None = None
    advice: str | None = None
    forget: str | None = None


@dataclass(frozen=True)
class Exempt:
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cascade:
    enabled: bool = True
    ignore_groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class Audit:
    enabled: bool = True
    interval: timedelta = timedelta(hours=1)


@dataclass(frozen=True)
class Roles:
    list: bool = True
    patch: bool = True


@dataclass(frozen=True)
class Tls:
    ca_lifetime: timedelta = timedelta(days=365)
    cert_lifetime: timedelta = timedelta(hours=24)
    check_interval: timedelta = timedelta(seconds=5)
    ca_file: str = ""


@dataclass(frozen=True)
class Config:
    mode: Mode = Mode.ENFORCE
    namespace: str = "upsert-guard"
    tools: dict[str, ToolSettings] = field(default_factory=dict)
    exempt: Exempt = Exempt()
    cascade: Cascade = Cascade()
    audit: Audit = Audit()
    events: bool = True
    roles: Roles = Roles()
    tls: Tls = Tls()
    shutdown_delay: timedelta = timedelta(0)
