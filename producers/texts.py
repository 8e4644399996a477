"""Stores a plain text record, for ``add``."""

from datetime import UTC, datetime

from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.store import namespaces, records
from library_of_context.store.connection import Store


def add(store: Store, namespace: str, text: str, labels: tuple[str, ...]) -> Record:
    record = Record(id=new_id(), text=text, at=datetime.now(UTC), labels=tuple(sorted(labels)))
    new = records.draft(record)
    with store.writing() as db:
        records.insert(db, namespaces.ensure(db, namespace), new, priority=records.BULK_PRIORITY)
    return record
