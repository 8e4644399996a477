"""Loading folders of documents, on a running governor."""

import os
from collections.abc import Sequence

from library_of_context.core.reports import IngestReport
from library_of_context.interfaces.http.paths import absolute
from library_of_context.interfaces.http.remote import Remote


class RemoteFolders(Remote):
    def ingest(
        self, path: str | os.PathLike[str], *, labels: Sequence[str] = (), prune: bool = False
    ) -> IngestReport:
        return self._call("ingest", IngestReport, path=absolute(path), labels=labels, prune=prune)
