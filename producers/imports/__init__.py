"""Importing a file, which is recognised by its content. Each format is a module in ``IMPORTERS``."""

from pathlib import Path
from typing import BinaryIO

from library_of_context.core.errors import InvalidInput
from library_of_context.core.reports import ImportReport
from library_of_context.producers.import_job import UNKNOWN_FORMAT, Job
from library_of_context.producers.imports import exports
from library_of_context.producers.notes import shelf_files
from library_of_context.producers.transcripts import files as transcripts

HEAD_BYTES = 2**16

IMPORTERS = ((exports.recognises, exports.run), (transcripts.recognises, transcripts.run))


def run(job: Job, stream: BinaryIO) -> ImportReport:
    """An importer gets the first line, or ``HEAD_BYTES`` of it, and the rest, which may be a pipe."""
    head = stream.readline(HEAD_BYTES)
    for recognises, read in IMPORTERS:
        if recognises(head):
            report = read(job, head, stream)
            shelf_files.update(job.store, None if job.all_namespaces else job.namespace)
            return report
    raise InvalidInput(UNKNOWN_FORMAT)


def run_folder(job: Job, folder: Path) -> ImportReport:
    return transcripts.run_folder(job, folder)
