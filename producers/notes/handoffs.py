"""Writing a handoff: one page that closes a piece of work. Earlier ones stay, to be searched."""

from collections.abc import Mapping
from datetime import UTC, datetime

from library_of_context.core import limits
from library_of_context.core.briefs import HANDOFF_PARTS
from library_of_context.core.errors import InvalidInput
from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.store import namespaces, records
from library_of_context.store.connection import Store
from library_of_context.text import secrets


def write(
    store: Store, namespace: str, parts: Mapping[str, str], *, author: str | None = None, force: bool = False
) -> tuple[Record, int]:
    """The record, and its ``seq``. ``parts`` are by the names in ``HANDOFF_PARTS``."""
    said = {name: text for name in HANDOFF_PARTS if (text := parts.get(name, "").strip())}
    if not said:
        raise InvalidInput(f"The handoff is empty. Pass at least one of {', '.join(HANDOFF_PARTS)}.")
    if (length := sum(map(len, said.values()))) > limits.HANDOFF_CHARACTERS:
        raise InvalidInput(
            f"The handoff has {length:,} characters; the limit is {limits.HANDOFF_CHARACTERS:,}. "
            "Put the detail in notes, or store it with add, and name the ids here."
        )
    page = "\n\n".join(f"{name.capitalize()}: {text}" for name, text in said.items())
    if not force and (found := secrets.find(f"{page}\n{author or ''}")):
        raise InvalidInput(
            f"The handoff seems to hold a secret ({found[0].kind}), which would reach the model's provider "
            "with the next brief. Say where it is kept instead, or pass force."
        )
    record = Record(id=new_id(), kind="handoff", text=page, at=datetime.now(UTC), author=author, details=said)
    new = records.draft(record)
    with store.writing() as db:
        return record, records.insert(db, namespaces.ensure(db, namespace), new)
