"""The brief and handoffs."""

from library_of_context.core import limits
from library_of_context.core.notes import CheckResult
from library_of_context.core.records import Record
from library_of_context.core.validation import check_count, check_flag, check_name, check_text
from library_of_context.governor import briefs
from library_of_context.interfaces.library.wing import Wing
from library_of_context.producers.notes import writer


class Briefs(Wing):
    def brief(self, *, max_bytes: int = limits.USUAL_BRIEF_BYTES, author: str | None = None) -> str:
        """What to know before starting work, in at most ``max_bytes`` of UTF-8. It runs the notes' checks.

        Failing checks come first, then instructions, the last handoff, open items, decisions and findings.
        The agent shelf is only counted, but for the jottings of ``author``.
        """
        return briefs.brief(self._engine.store, self._namespace, max_bytes=max_bytes, author=author)

    def run_checks(self, *, limit: int = limits.CHECKS_AT_A_TIME, offset: int = 0) -> list[CheckResult]:
        """Run a page of the checks of the notes that hold, newest first. A brief runs only the first page."""
        return briefs.page_of_checks(
            self._engine.store,
            self._namespace,
            check_count(limit, "limit", 1, limits.CHECKS_AT_A_TIME),
            check_count(offset, "offset", 0, limits.LAST_POSITION),
        )

    def handoff(
        self,
        *,
        done: str = "",
        decided: str = "",
        open: str = "",
        next: str = "",
        author: str | None = None,
        force: bool = False,
    ) -> Record:
        """Close a piece of work with one page, which leads the next brief.

        ``force`` stores what looks like a key.
        """
        given = {"done": done, "decided": decided, "open": open, "next": next}
        record, seq = writer.write_handoff(
            self._engine.store,
            self._namespace,
            {name: check_text(text, name) for name, text in given.items()},
            author=None if author is None else check_name(author, "author"),
            force=check_flag(force, "force"),
        )
        self._engine.notify([seq])
        return record
