"""Promoting records to a namespace or a team, and the owner's approval of proposals to a team.

A proposal is stored in a namespace that nobody reads. Approving copies it to the team. Withdrawing erases
that copy, so desks, indexes and stored answers lose it like any erased record.
"""

from dataclasses import replace
from datetime import datetime

from library_of_context.core.errors import Conflict, InvalidInput, NotFound
from library_of_context.core.ids import new_id
from library_of_context.core.records import Record
from library_of_context.core.scopes import PROPOSALS_PREFIX, TEAM_PREFIX, Promotion
from library_of_context.core.validation import shown
from library_of_context.governor import queries
from library_of_context.governor.engine import Engine
from library_of_context.producers import sharing
from library_of_context.producers.notes import shelf_files
from library_of_context.store import erasure, keywords, notes, records
from library_of_context.store import sharing as store_sharing
from library_of_context.store.connection import Connection
from library_of_context.store.sharing import CopyStatus


def promote(
    engine: Engine, namespace: str, thread: str | None, record_id: str, team: str | None, by: str | None
) -> Promotion:
    destination = PROPOSALS_PREFIX + team if team else namespace
    with engine.store.reading() as db:
        copy = _copy(db, namespace, thread, record_id, team, by)
    new = sharing.draft(copy, searchable=team is None)
    with engine.store.writing() as db:
        _copy(db, namespace, thread, record_id, team, by)  # Things may have changed while it was drafted.
        if (
            copy_id := store_sharing.made_of(db, store_sharing.ancestry(db, record_id)[0]).get(destination)
        ) is None:
            copy_id = copy.id
            sharing.insert(db, destination, new, record_id)
        elif team is None and _record(db, copy_id).state == "retired":
            store_sharing.restore_copy(db, copy_id)  # The turn was taken back, and a fork has kept it.
        return _described(
            db, store_sharing.proposal(db, copy_id) or CopyStatus(copy_id, None, "promoted", copy_id)
        )


def proposals(
    engine: Engine, team: str | None, status: str | None, limit: int, offset: int
) -> list[Promotion]:
    with engine.store.reading() as db:
        return [_described(db, each) for each in store_sharing.proposals(db, team, status, limit, offset)]


def approve(engine: Engine, proposal_id: str) -> Promotion:
    with engine.store.reading() as db:
        proposed = _record(db, _required(db, proposal_id).id)
    new = sharing.draft(replace(proposed, id=new_id(), state="current"))
    with engine.store.writing() as db:
        if (standing := _required(db, proposal_id)).record_id:
            return _described(db, standing)
        original = _record(db, store_sharing.ancestry(db, standing.id)[0])
        if original.state != "current" and original.id != standing.id:
            raise Conflict(
                f"The record behind {shown(proposal_id)} no longer holds. Promote the one that does, if any."
            )
        sharing.insert(db, f"{TEAM_PREFIX}{standing.team}", new, standing.id)
        sharing.name_successor(db, original.id)
        approved = _described(db, _required(db, standing.id))
    shelf_files.update(engine.store, f"{TEAM_PREFIX}{standing.team}")
    return approved


def withdraw(engine: Engine, proposal_id: str) -> Promotion:
    with engine.store.writing() as db:
        standing = _required(db, proposal_id)
        if standing.record_id:
            seq = store_sharing.seq_of(db, standing.record_id)
            erasure.erase_records(db, {seq} | notes.marks_of(db, [seq]))
        if standing.status != "withdrawn":
            records.set_state(db, [standing.id], "retired")
        withdrawn = _described(db, _required(db, standing.id))
    keywords.merge(engine.store)
    shelf_files.update(engine.store, f"{TEAM_PREFIX}{standing.team}")
    return withdrawn


def _copy(
    db: Connection, namespace: str, thread: str | None, record_id: str, team: str | None, by: str | None
) -> Record:
    if team and team not in store_sharing.teams_of(db, namespace):
        raise InvalidInput(
            f"{shown(namespace)} is not in the team {shown(team)}, and only a member can propose. "
            "The owner can add it with `libctx team join`."
        )
    record = queries.required(db, namespace, thread, record_id)
    home, from_thread = store_sharing.home(db, record_id)
    if home != namespace:
        raise InvalidInput(
            f"{shown(record_id)} is a team's or library-wide. Promote one of your own records."
        )
    if not (from_thread or team):
        raise InvalidInput(f"All of {shown(namespace)} sees {shown(record_id)} already. Name a team for it.")
    return sharing.copy_of(record, namespace, from_thread=from_thread, by=by)


def _required(db: Connection, proposal_id: str) -> CopyStatus:
    if (standing := store_sharing.proposal(db, proposal_id)) is None:
        raise NotFound(f"No proposal has the id {shown(proposal_id)}. `libctx team proposals` lists them.")
    return standing


def _record(db: Connection, record_id: str) -> Record:
    return records.by_id(db, [record_id])[record_id]


def _described(db: Connection, standing: CopyStatus) -> Promotion:
    copy = _record(db, standing.id)
    try:
        provenance = copy.details["promoted"]
        namespace, by, at = (
            provenance["namespace"],
            provenance["by"],
            datetime.fromisoformat(provenance["at"]),
        )
    except (KeyError, TypeError, ValueError):  # An imported copy's details are whatever its file said.
        namespace, by, at = store_sharing.home(db, store_sharing.ancestry(db, copy.id)[0])[0], None, copy.at
    return Promotion(
        **standing._asdict(),
        namespace=namespace,
        promoted_by=by,
        promoted_at=at,
        kind=copy.kind,
        text=copy.text,
        labels=copy.labels,
        author=copy.author,
        heading=copy.heading,
        details=copy.details,
    )


def teams_of(engine: Engine, namespace: str) -> list[str]:
    with engine.store.reading() as db:
        return store_sharing.teams_of(db, namespace)


def join_team(engine: Engine, namespace: str, team: str) -> None:
    """A member only reads, so that a service can call this for every request."""
    if team not in teams_of(engine, namespace):
        with engine.store.writing() as db:
            store_sharing.join_team(db, namespace, team)


def leave_team(engine: Engine, namespace: str, team: str) -> None:
    with engine.store.writing() as db:
        if team not in store_sharing.teams_of(db, namespace):
            raise NotFound(
                f"{shown(namespace)} is not in the team {shown(team)}. "
                "`libctx team list` names those that it is in."
            )
        store_sharing.leave_team(db, namespace, team)
