"""Checks of arguments that the library's operations share, or that take more than a line."""

from collections.abc import Iterable
from typing import Any

from library_of_context.core import limits
from library_of_context.core.erasure import Selection
from library_of_context.core.errors import InvalidInput
from library_of_context.core.notes import OWN_LABELS, Mark, Note, check_short
from library_of_context.core.records import KINDS, Kind
from library_of_context.core.times import check_time, to_micros
from library_of_context.core.validation import check_choice, check_count, check_labels, check_name, shown
from library_of_context.governor import queries
from library_of_context.text import secrets


def check_thread(thread_id: object) -> str | None:
    return None if thread_id is None else check_name(thread_id, "thread_id")


def check_author(author: object) -> str | None:
    return None if author is None else check_name(author, "author")


def check_budget(value: object, field: str) -> int | None:
    return None if value is None else check_count(value, field, 0, limits.LARGEST_BUDGET_TOKENS)


def check_micros(moment: object, field: str) -> int | None:
    return None if moment is None else to_micros(check_time(moment, field))


def check_kinds(kinds: object) -> tuple[Kind, ...]:
    if isinstance(kinds, str | dict) or not isinstance(kinds, Iterable):
        raise InvalidInput(f"kinds is {shown(kinds)}; pass a list such as ['file'].")
    return tuple(check_choice(kind, "A kind in kinds", KINDS) for kind in kinds)


def check_page(limit: object, offset: object, preview_characters: int | None = None) -> queries.Page:
    most = limits.PAGE_RECORDS
    if preview_characters is not None:
        check_count(preview_characters, "preview_characters", 0, limits.PREVIEW_CHARACTERS)
        most = limits.PREVIEW_RECORDS
    return queries.Page(
        check_count(limit, "limit", 1, most),
        check_count(offset, "offset", 0, limits.LAST_POSITION),
        preview_characters,
    )


def check_note_labels(given: object, details: dict[str, Any]) -> tuple[str, ...]:
    own, labels = {f"{key}:{details[key]}" for key in OWN_LABELS}, check_labels(given)
    for label in labels:
        if (key := label.partition(":")[0]) in OWN_LABELS and label not in own:
            raise InvalidInput(f"The label {shown(label)} contradicts the note's {key}. Leave it out.")
    return check_labels(sorted(own.union(labels)))


def check_corrected(supersedes: object, amends: object, why: object) -> str | None:
    """The id of the note that a new one corrects, if any."""
    if supersedes is None and amends is None:
        if why is not None:
            raise InvalidInput("why is the reason for a correction. Pass supersedes or amends with it.")
        return None
    if supersedes is not None and amends is not None:
        raise InvalidInput("Both supersedes and amends are given. Pass one, and mark the other note after.")
    if why is None:
        raise InvalidInput("A correction needs its reason. Pass why.")
    return check_name(supersedes, "supersedes") if amends is None else check_name(amends, "amends")


def correction_mark(note: Note, amends: object, why: object) -> Mark:
    return Mark(
        name="superseded" if amends is None else "amended",
        at=note.at,
        why=check_short(why, "why"),
        author=note.author,
        successor=note.id,
    )


def refuse_secrets(subject: str, texts: Iterable[str | None]) -> None:
    if found := secrets.find("\n".join(filter(None, texts))):
        raise InvalidInput(
            f"{subject} seems to hold a secret ({found[0].kind}), which would reach a plain file and the "
            "model's provider. Say where it is kept instead, or pass force."
        )


def check_selector(values: object, field: str) -> list[object]:
    """One of ``forget``'s lists. An empty list is refused, so that it cannot erase more than was meant."""
    if values is None:
        return []
    if (
        isinstance(values, str | bytes | dict)
        or not isinstance(values, Iterable)
        or not (listed := list(values))
    ):
        raise InvalidInput(f"{field} is {shown(values)}; pass a list of at least one. Nothing was erased.")
    return listed


def check_one_selector(selection: Selection) -> None:
    given = [name for name in ("ids", "threads", "paths", "before", "everything") if getattr(selection, name)]
    if len(given) != 1:
        raise InvalidInput(
            f"forget was given {' and '.join(given) or 'no selector'}; pass exactly one of ids, threads, "
            "paths, before and everything=True. Nothing was erased."
        )
    if selection.thread_id and given[0] not in ("ids", "before"):
        raise InvalidInput(
            f"A thread narrows only ids and before, not {given[0]}. Leave it out. Nothing was erased."
        )
    if selection.kinds and given[0] not in ("before", "everything"):
        raise InvalidInput(
            f"kinds narrows only before and everything, not {given[0]}. Leave it out. Nothing was erased."
        )
    if selection.all_namespaces and (given[0] != "before" or selection.thread_id):
        raise InvalidInput("all_namespaces goes only with before, and with no thread. Nothing was erased.")
