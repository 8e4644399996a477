"""Promoting records, and teams, on a running governor."""

from library_of_context.core.scopes import Promotion
from library_of_context.interfaces.http.remote import Remote


class RemoteSharing(Remote):
    def promote(
        self, id: str, *, thread_id: str | None = None, team: str | None = None, author: str | None = None
    ) -> Promotion:
        return self._call("promote", Promotion, id=id, thread_id=thread_id, team=team, author=author)

    def teams(self) -> list[str]:
        return self._call("teams", list[str])
