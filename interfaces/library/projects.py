"""The project's folder, where checks run. It is the owner's to choose, so nothing here is served."""

import os
from pathlib import Path

from library_of_context.interfaces.library.wing import Wing
from library_of_context.producers.notes.project_files import check_folder
from library_of_context.store import namespaces


class Projects(Wing):
    def project_folder(self) -> Path | None:
        """Where the namespace's checks run, if anywhere."""
        with self._engine.store.reading() as db:
            return namespaces.project_folder(db, self._namespace)

    def set_project_folder(self, path: str | os.PathLike[str] | None) -> None:
        """Run the namespace's checks in this folder, or with ``None`` nowhere. A change revokes approvals."""
        folder = None if path is None else check_folder(path)
        with self._engine.store.writing() as db:
            namespaces.replace_project_folder(db, self._namespace, folder)
