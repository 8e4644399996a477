"""Loading folders of documents, on a running governor."""

import os
from collections.abc import Sequence
from pathlib import Path

from library_of_context.core.reports import IngestReport
from library_of_context.interfaces.http.remote import Remote


class RemoteFolders(Remote):
    def ingest(
        self, path: str | os.PathLike[str], *, labels: Sequence[str] = (), prune: bool = False
    ) -> IngestReport:
        if path and isinstance(path, str | Path):
            path = Path(os.path.expanduser(path))  # It is sent absolute: the governor works elsewhere.
        return self._call("ingest", IngestReport, path=path, labels=labels, prune=prune)
