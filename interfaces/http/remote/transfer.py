"""Exporting and importing, on a running governor."""

import os
from collections.abc import Sequence
from datetime import datetime

from library_of_context.core.reports import ExportReport, ImportReport
from library_of_context.interfaces.http.paths import absolute
from library_of_context.interfaces.http.remote import Remote


class RemoteTransfer(Remote):
    def export(
        self,
        path: str | os.PathLike[str],
        *,
        threads: Sequence[str] | None = None,
        labels: Sequence[str] = (),
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        all_namespaces: bool = False,
    ) -> ExportReport:
        return self._call(
            "export",
            ExportReport,
            path=absolute(path),
            threads=threads,
            labels=labels,
            since=since,
            until=until,
            all_namespaces=all_namespaces,
        )

    def import_(self, path: str | os.PathLike[str], *, all_namespaces: bool = False) -> ImportReport:
        return self._call("import", ImportReport, path=absolute(path), all_namespaces=all_namespaces)
