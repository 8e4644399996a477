"""Imports an export in batches. Lines are validated and cut into passages before the write lock is taken."""

import json
from collections.abc import Iterator
from typing import BinaryIO

from library_of_context.core import fair_share
from library_of_context.core.errors import InvalidInput
from library_of_context.core.export_lines import FORMAT, LINE_BYTES, VERSION, Content, End, RecordLine
from library_of_context.core.reports import ImportReport
from library_of_context.core.validation import shown
from library_of_context.producers.import_job import ImportCounts, Job
from library_of_context.producers.imports.merge import Merge, draft_of
from library_of_context.store import imports, redaction
from library_of_context.store.records import Draft

BATCH_LINES, BATCH_BYTES = 256, 2**20
"""A larger batch needs fewer commits, but makes other writers wait longer."""


def recognises(head: bytes) -> bool:
    try:
        header = json.loads(head)
    except (ValueError, RecursionError):
        return False
    return isinstance(header, dict) and (header.get("type"), header.get("format")) == ("header", FORMAT)


def run(job: Job, head: bytes, stream: BinaryIO) -> ImportReport:
    from library_of_context.producers.imports.validation import decode  # pydantic is slow to load.

    if (version := json.loads(head).get("version")) != VERSION:
        raise InvalidInput(
            f"The export's version is {shown(version)}, and this release reads {VERSION}. Upgrade libctx."
        )
    tally = ImportCounts()
    merge = Merge(job, tally)
    batch: list[tuple[int, Content, Draft | None]] = []
    size = blanks = 0
    complete = False

    def commit() -> None:
        with job.store.writing() as db:
            last_before = imports.last_seq(db)
            for number, line, new in batch:
                merge.take(db, number, line, new)
            redaction.mask_records_after(db, last_before)
        batch.clear()
        job.on_progress(tally.new + tally.unchanged + tally.erased)

    for number, data in enumerate(_lines(stream), 2):
        fair_share.give_way()
        if data.isspace() and len(data) <= LINE_BYTES:
            blanks += 1
            continue
        complete = False
        try:
            line = decode(data)
        except InvalidInput as error:
            tally.skip(f"line {number}", error)
            continue
        if isinstance(line, End):
            complete = line.lines == number - blanks - 2
            continue
        batch.append((number, line, draft_of(line) if isinstance(line, RecordLine) else None))
        size += len(data)
        if len(batch) >= fair_share.batch_size(BATCH_LINES) or size >= fair_share.batch_size(BATCH_BYTES):
            commit()
            size = 0
    commit()
    while merge.waiting_links:
        with job.store.writing() as db:
            merge.link_waiting(db, fair_share.batch_size(BATCH_LINES))
        fair_share.give_way()
    return tally.report(FORMAT, complete=complete)


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """A line that is too long is cut to one byte over the limit."""
    while data := stream.readline(LINE_BYTES + 1):
        yield data
        while data and not data.endswith(b"\n"):
            data = stream.readline(BATCH_BYTES)
