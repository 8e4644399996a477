"""Backing up."""

import os

from library_of_context.core.errors import InvalidInput
from library_of_context.core.reports import BackupReport
from library_of_context.core.validation import check_flag, check_path
from library_of_context.interfaces.library.wing import Wing


class Backups(Wing):
    def backup(self, path: str | os.PathLike[str], *, replace: bool = False) -> BackupReport:
        """Write a verified snapshot of the whole file, every namespace included, while writers go on.

        A file at ``path`` is refused unless ``replace``. ``libctx restore`` puts a backup back.
        """
        from library_of_context.ops import backups

        if not self._is_owner:
            raise InvalidInput("Backing up is not for remote callers. The owner can run `libctx backup`.")
        return backups.back_up(self._engine.store, check_path(path), replace=check_flag(replace, "replace"))
