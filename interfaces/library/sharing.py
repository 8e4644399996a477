"""Promoting records, and teams."""

from library_of_context.core import limits
from library_of_context.core.errors import InvalidInput, NotFound
from library_of_context.core.scopes import (
    PROPOSAL_STATUSES,
    Promotion,
    ProposalStatus,
    check_project,
    check_team,
)
from library_of_context.core.validation import check_choice, check_count, check_name, shown
from library_of_context.governor import sharing
from library_of_context.interfaces.library.wing import Wing, check_thread
from library_of_context.store import sharing as store_sharing


class Sharing(Wing):
    """All but ``promote`` and ``teams`` are the owner's, who opens the file itself."""

    def promote(
        self, id: str, *, thread_id: str | None = None, team: str | None = None, author: str | None = None
    ) -> Promotion:
        """Copy a thread's record to its project, or propose any of the namespace's records to a ``team``.

        ``author`` is who promotes it. A team sees nothing until the owner approves. Again, it changes
        nothing and says how the promotion stands. Forgetting the original erases its copies.
        """
        return sharing.promote(
            self._engine,
            check_project(self._namespace),
            check_thread(thread_id),
            check_name(id, "id"),
            None if team is None else check_team(team),
            None if author is None else check_name(author, "author"),
        )

    def teams(self) -> list[str]:
        """The teams that the namespace has joined."""
        with self._engine.store.reading() as db:
            return store_sharing.teams_of(db, self._namespace)

    def join_team(self, team: str) -> None:
        """Let the namespace read a team's records and propose its own. The first member founds it."""
        self._check_owner("Joining a team")
        member, team = check_project(self._namespace), check_team(team)
        with self._engine.store.writing() as db:
            store_sharing.join_team(db, member, team)

    def leave_team(self, team: str) -> None:
        """The team's text leaves the namespace's desks and stored answers. What it gave the team stays."""
        self._check_owner("Leaving a team")
        team = check_team(team)
        with self._engine.store.writing() as db:
            if team not in store_sharing.teams_of(db, self._namespace):
                raise NotFound(
                    f"{shown(self._namespace)} is not in the team {shown(team)}. "
                    "`libctx team list` names those that it is in."
                )
            store_sharing.leave_team(db, self._namespace, team)

    def proposals(
        self,
        *,
        team: str | None = None,
        status: ProposalStatus | None = "proposed",
        limit: int = 20,
        offset: int = 0,
    ) -> list[Promotion]:
        """What any namespace has proposed, oldest first. A ``status`` of ``None`` means every one."""
        self._check_owner("Listing proposals")
        return sharing.proposals(
            self._engine,
            None if team is None else check_team(team),
            None if status is None else check_choice(status, "status", PROPOSAL_STATUSES),
            check_count(limit, "limit", 1, limits.PAGE_RECORDS),
            check_count(offset, "offset", 0, limits.LAST_POSITION),
        )

    def approve_proposal(self, id: str) -> Promotion:
        """Let the team see a proposal, even one that was withdrawn. Its members find it as ``record_id``."""
        self._check_owner("Approving")
        return sharing.approve(self._engine, check_name(id, "id"))

    def withdraw_proposal(self, id: str) -> Promotion:
        """Turn a proposal down, or take it back from the team. ``id`` may also be its ``record_id``."""
        self._check_owner("Withdrawing")
        return sharing.withdraw(self._engine, check_name(id, "id"))

    def _check_owner(self, action: str) -> None:
        if not self._is_owner:
            raise InvalidInput(f"{action} is not for remote callers. The owner can use `libctx team`.")
