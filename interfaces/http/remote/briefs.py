"""The brief and handoffs, on a running governor."""

from library_of_context.core import limits
from library_of_context.core.notes import CheckResult
from library_of_context.core.records import Record
from library_of_context.interfaces.http.remote import Remote


class RemoteBriefs(Remote):
    def brief(self, *, max_bytes: int = limits.USUAL_BRIEF_BYTES, author: str | None = None) -> str:
        return self._call("brief", str, max_bytes=max_bytes, author=author)

    def run_checks(self, *, limit: int = limits.CHECKS_AT_A_TIME, offset: int = 0) -> list[CheckResult]:
        return self._call("run_checks", list[CheckResult], limit=limit, offset=offset)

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
        parts = {"done": done, "decided": decided, "open": open, "next": next}
        return self._call("handoff", Record, author=author, force=force, **parts)
