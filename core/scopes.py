"""Where a record can be seen: in a thread, a project (the namespace), a team, or the whole library.

A team is a namespace with a reserved name, and its proposals wait in another, which nobody reads.
"""

import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeAlias, get_args

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import Kind
from library_of_context.core.validation import check_name, shown

LIBRARY_WIDE = "*"
"""The namespace that every other one reads."""
TEAM_PREFIX, PROPOSALS_PREFIX = "team:", "proposals:"

_PATH = re.compile(r"^(~?[/\\]|[A-Za-z]:[/\\])|(^|[/\\])\.\.?($|[/\\])")

ProposalStatus: TypeAlias = Literal["proposed", "approved", "withdrawn"]
PROPOSAL_STATUSES: tuple[ProposalStatus, ...] = get_args(ProposalStatus)


@dataclass(frozen=True, kw_only=True)
class Promotion:
    """A record that was copied to its project, or proposed to a team. It holds all that readers are given."""

    id: str
    status: Literal["promoted", "proposed", "approved", "withdrawn"]
    team: str | None
    record_id: str | None
    """The copy that readers find. ``None`` while a team cannot see it."""
    namespace: str
    """Where it came from."""
    promoted_by: str | None
    promoted_at: datetime
    kind: Kind
    text: str
    labels: tuple[str, ...] = ()
    author: str | None = None
    heading: str | None = None
    details: dict[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, kw_only=True)
class NamespaceSummary:
    """What a namespace holds. Erased records are not counted."""

    name: str
    threads: int
    records: int
    bytes: int
    """Of the records' text. Vectors and keywords take several times as much."""
    last_at: datetime | None
    """The time of its newest record."""


def is_path(name: str) -> bool:
    """Whether the name is an absolute path, or has ``.`` or ``..`` as a step. ``acme/ann`` is only a name."""
    return bool(_PATH.search(name))


def is_reserved(name: str) -> bool:
    return name == LIBRARY_WIDE or name.startswith((TEAM_PREFIX, PROPOSALS_PREFIX))


def check_team(value: object) -> str:
    """A team's name, which may be given as that of its namespace."""
    name = check_name(value, "team").removeprefix(TEAM_PREFIX)
    return check_name(name, "team", limits.NAME_CHARACTERS - len(PROPOSALS_PREFIX))


def check_project(value: object) -> str:
    """The name of a namespace that is neither a team's nor the whole library's."""
    name = check_name(value, "namespace")
    if is_reserved(name):
        raise InvalidInput(
            f"namespace is {shown(name)}; {LIBRARY_WIDE!r} and names that begin with {TEAM_PREFIX!r} or "
            f"{PROPOSALS_PREFIX!r} are reserved. Use a project's namespace, and promote records from there."
        )
    return name
