"""The tools that read. Each result keeps to ``max_tokens``, and says how to get what it left out."""

from collections.abc import Callable, Sequence
from typing import Any

from library_of_context.core import limits
from library_of_context.core.briefs import instructions_and_data, joined
from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import Hit, Record
from library_of_context.core.truncation import most
from library_of_context.core.validation import check_count, check_name, check_words
from library_of_context.governor import briefs, paging, reading_desk
from library_of_context.governor.desk import fence
from library_of_context.interfaces.arguments import check_thread
from library_of_context.interfaces.mcp.tool import NUMBER, TEXT, TEXTS, Caller, Tool
from library_of_context.text.tokens import count_up_to, counter_for

LEAST_TOKENS, USUAL_TOKENS, MOST_TOKENS = 200, 2_000, 20_000
MOST_RESULTS = 100
_BRIEF_BYTES_PER_TOKEN = 6
_SHOWN_LABELS_CHARACTERS = 120
_PLACE_IN_FILE = ("chunk_index:", "file_format:", "file_name:", "file_path:", "folder:")
"""These labels are not shown, because a part's heading says the same."""


class Budget:
    """The limit on a result's tokens."""

    def __init__(self, max_tokens: object) -> None:
        self.tokens = check_count(max_tokens, "max_tokens", LEAST_TOKENS, MOST_TOKENS)
        self._count = counter_for(None).count

    def fits(self, text: str) -> bool:
        return count_up_to(self._count, text, self.tokens) <= self.tokens

    def advice(self, at_the_limit: str) -> str:
        """How to get more of a result that has no next page."""
        if self.tokens == MOST_TOKENS:
            return f"For more, {at_the_limit}."
        return f"For more, call again with max_tokens={min(2 * self.tokens, MOST_TOKENS)}."

    def listing(self, entries: Sequence[str], closing: Callable[[int], str]) -> str:
        """The leading entries that fit, or the start of the first. ``closing`` is told how many are shown."""

        def page(count: int) -> str:
            return fenced(entries[:count], closing(count))

        def start_of_first(characters: int) -> str:
            return fenced([f"{entries[0][:characters]}…"], closing(1))

        if self.fits(whole := page(len(entries))):
            return whole
        if count := most(len(entries), lambda n: self.fits(page(n))):
            return page(count)
        return start_of_first(most(len(entries[0]), lambda n: self.fits(start_of_first(n))))


def fenced(texts: Sequence[str], closing: str = "", tag: str = "recalled") -> str:
    top, bottom = fence.fence(texts, tag)
    return "\n".join([top, *texts, bottom, closing]).rstrip()


def search(
    caller: Caller,
    *,
    query: str,
    limit: int = 10,
    offset: int = 0,
    max_tokens: int = USUAL_TOKENS,
    **filters: Any,
) -> str:
    budget = Budget(max_tokens)
    check_count(limit, "limit", 1, MOST_RESULTS)
    check_count(offset, "offset", 0, MOST_RESULTS)
    # Every page comes from the same ranking, which depends on its depth.
    hits = caller.library.search(check_words(query, "query"), limit=MOST_RESULTS, **filters)[offset:]
    return _page([_entry(hit, hit.text) for hit in hits[: limit + 1]], limit, offset, budget)


def gather(
    caller: Caller, *, limit: int = 20, offset: int = 0, max_tokens: int = USUAL_TOKENS, **filters: Any
) -> str:
    budget = Budget(max_tokens)
    records = caller.library.gather(
        limit=check_count(limit, "limit", 1, MOST_RESULTS) + 1,
        offset=offset,
        preview_characters=limits.USUAL_PREVIEW_CHARACTERS,
        **filters,
    )
    entries = [
        _entry(record, f"{paging.caption(record)}{record.text}{'…' if record.truncated else ''}")
        for record in records
    ]
    return _page(entries, limit, offset, budget)


def read(
    caller: Caller, *, id: str, thread_id: str | None = None, max_tokens: int = USUAL_TOKENS, **part: Any
) -> str:
    budget = Budget(max_tokens)
    record = caller.library.read(check_name(id, "id").strip("[] "), thread_id=thread_id)
    page = paging.page_of(record, part, lambda page: budget.fits(page.text))
    if not budget.fits(page.text):
        raise InvalidInput(f"Nothing of it fits in {budget.tokens:,} tokens. Raise max_tokens.")
    return page.text


def desk(
    caller: Caller, *, subject: str, thread_id: str | None = None, max_tokens: int = USUAL_TOKENS
) -> str:
    budget = Budget(max_tokens)
    passages = reading_desk.related(
        caller.engine,
        caller.namespace,
        check_thread(thread_id),
        check_words(subject, "subject"),
        budget.tokens,
    )
    if not passages:
        return "Nothing is related to that. Try other words, or search, which also gives weak matches."
    return reading_desk.lay(
        passages,
        budget.fits,
        if_all="search also lists near-duplicates and weak matches.",
        if_more=budget.advice("lay a desk for a narrower subject"),
    )


def brief(caller: Caller, *, max_tokens: int = USUAL_TOKENS) -> str:
    """The checks run once, however many sizes are tried."""
    budget = Budget(max_tokens)
    most_bytes = budget.tokens * _BRIEF_BYTES_PER_TOKEN
    contents = briefs.checked_contents(caller.engine.store, caller.namespace, most_bytes, caller.name)

    def page(max_bytes: int, closing: str = budget.advice("gather notes by their labels")) -> str:
        instructions, data = instructions_and_data(contents.lines(max_bytes))
        return f"{joined(instructions)}\n{fenced([joined(data)], closing, 'brief')}".lstrip()

    if budget.fits(whole := page(limits.LARGEST_BRIEF_BYTES, "")):
        return whole
    return page(most(most_bytes, lambda n: budget.fits(page(n))))


def _entry(found: Record | Hit, text: str) -> str:
    labels = " ".join(label for label in found.labels if not label.startswith(_PLACE_IN_FILE))
    origin = found.heading or found.author or found.kind
    described = f"{origin} ({labels[:_SHOWN_LABELS_CHARACTERS]})" if labels else origin
    header = f"{found.table_header}\n" if isinstance(found, Hit) and found.table_header else ""
    return f"[{found.id}] {found.at.date()} {described}: {header}{text}"


def _page(entries: Sequence[str], limit: int, offset: int, budget: Budget) -> str:
    """``entries`` has one more than ``limit`` if there are more."""
    if not entries:
        return "There are no more." if offset else "Nothing matches. Try other words or fewer filters."

    def closing(shown: int) -> str:
        onward = f" For more, call again with offset={offset + shown}." if shown < len(entries) else ""
        return f"read gives all of any id.{onward}"

    return budget.listing(entries[:limit], closing)


_BUDGET = {"max_tokens": NUMBER | {"default": USUAL_TOKENS}}
_LISTING = {"since": TEXT, "until": TEXT, "limit": NUMBER, "offset": NUMBER, **_BUDGET}

TOOLS = (
    Tool(
        search,
        "Find passages in stored documents, notes and past conversations, best first. Times are ISO 8601.",
        {"query": TEXT, "labels": TEXTS, **_LISTING},
        required=["query"],
        reads_only=True,
    ),
    Tool(
        gather,
        "List records by key:value labels, such as category:open, newest first.",
        {"all_of": TEXTS, "any_of": TEXTS, **_LISTING},
        reads_only=True,
    ),
    Tool(
        read,
        "Read a record: all, some lines, or the lines with a plain text pattern.",
        {"id": TEXT, "start_line": NUMBER, "end_line": NUMBER, "pattern": TEXT, "offset": NUMBER, **_BUDGET},
        required=["id"],
        reads_only=True,
    ),
    Tool(
        desk,
        "Get what is known on a subject, in time order, within a budget.",
        {"subject": TEXT, **_BUDGET},
        required=["subject"],
        reads_only=True,
    ),
    Tool(
        brief,
        "Call before starting work: rules, last handoff, open items, decisions.",
        _BUDGET,
        reads_only=True,
    ),
)
