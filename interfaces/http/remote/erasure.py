"""Forgetting for good, on a running governor."""

import os
from collections.abc import Iterable, Sequence
from datetime import datetime

from library_of_context.core.erasure import ErasureReport
from library_of_context.interfaces.http.paths import absolute
from library_of_context.interfaces.http.remote import Remote


class RemoteErasure(Remote):
    def forget(
        self,
        ids: Sequence[str] | None = None,
        *,
        threads: Sequence[str] | None = None,
        paths: Sequence[str | os.PathLike[str]] | None = None,
        before: datetime | str | None = None,
        everything: bool = False,
        thread_id: str | None = None,
        dry_run: bool = False,
    ) -> ErasureReport:
        if isinstance(paths, Iterable) and not isinstance(paths, str | bytes | dict):
            paths = [absolute(path) for path in paths]
        return self._call(
            "forget",
            ErasureReport,
            ids=ids,
            threads=threads,
            paths=paths,
            before=before,
            everything=everything,
            thread_id=thread_id,
            dry_run=dry_run,
        )
