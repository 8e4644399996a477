"""Loading folders of documents."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput
from library_of_context.core.reports import IngestReport
from library_of_context.core.validation import check_flag, check_labels, check_path
from library_of_context.interfaces.library.wing import Wing

if TYPE_CHECKING:
    from library_of_context.producers.folders.ingest import IngestRun


class Folders(Wing):
    def ingest(
        self, path: str | os.PathLike[str], *, labels: Sequence[str] = (), prune: bool = False
    ) -> IngestReport:
        """Load a folder, or one file, as parts with these ``labels``. A rerun writes only what changed.

        On return the parts are found by keyword; ``flush`` waits for their vectors. A file that has left
        the folder is kept, unless ``prune`` retires it.
        """
        return self._intake(path, labels, prune).run()

    def _intake(self, path: object, labels: object, prune: object) -> "IngestRun":
        from library_of_context.producers.folders.ingest import IngestRun
        from library_of_context.producers.folders.versions import OWN_LABELS

        checked = check_labels(labels)
        if len(checked) > (most := limits.LABELS_PER_RECORD - OWN_LABELS):
            raise InvalidInput(f"labels has {len(checked):,} labels; pass at most {most}.")
        if pruning := check_flag(prune, "prune"):
            self._check_may_erase("Pruning")
        engine = self._engine
        return IngestRun(engine.store, self._namespace, check_path(path), checked, pruning, engine.notify)
