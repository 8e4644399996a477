"""The tools that read. Each result keeps to ``max_tokens``, and says how to get what it left out."""

from collections.abc import Callable, Sequence
from typing import Any

from library_of_context.core import limits
from library_of_context.core.briefs import instructions_and_data, joined
from library_of_context.core.errors import InvalidInput
from library_of_context.core.records import Hit, Record, Related
from library_of_context.core.staleness import with_warning
from library_of_context.core.truncation import most
from library_of_context.core.validation import check_count, check_labels, check_words
from library_of_context.governor import briefs, paging, reading_desk
from library_of_context.governor.desk import fence
from library_of_context.interfaces.arguments import check_thread
from library_of_context.interfaces.mcp import labels as label_help
from library_of_context.interfaces.mcp.tool import NUMBER, TEXT, TEXTS, Caller, Tool
from library_of_context.text.tokens import count_up_to, counter_for

LEAST_TOKENS, USUAL_TOKENS, MOST_TOKENS = 200, 2_000, 20_000
MOST_RESULTS = 100
_BRIEF_BYTES_PER_TOKEN = 6
_SHOWN_LABELS_CHARACTERS = 120
_NO_MATCH = "Nothing matches."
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
    advice = _label_advice(caller, filters)
    # Every page comes from the same ranking, which depends on its depth.
    hits = caller.library.search(check_words(query, "query"), limit=MOST_RESULTS, **filters)[offset:]
    return _page([_hit_entry(hit) for hit in hits[: limit + 1]], limit, offset, budget, advice)


def gather(caller: Caller, **arguments: Any) -> str:
    return _listed(caller, caller.library.gather, _record_entry, **arguments)


def timeline(caller: Caller, **arguments: Any) -> str:
    return _listed(caller, caller.library.timeline, _record_entry, **arguments)


def traverse(caller: Caller, **arguments: Any) -> str:
    page = _listed(caller, caller.library.traverse, _related_entry, **arguments)
    return "No record is linked to it or shares its labels." if page.startswith(_NO_MATCH) else page


def labels(
    caller: Caller,
    *,
    prefix: str = "",
    thread_id: str | None = None,
    offset: int = 0,
    max_tokens: int = USUAL_TOKENS,
) -> str:
    budget = Budget(max_tokens)
    check_count(offset, "offset", 0, limits.LAST_POSITION)
    if prefix == "":
        entries = label_help.summary(caller.library, thread_id)[offset : offset + MOST_RESULTS + 1]
        hint = "A prefix such as topic: lists all labels of one key."
    else:
        found = caller.library.labels(
            prefix=prefix, thread_id=thread_id, limit=MOST_RESULTS + 1, offset=offset
        )
        entries, hint = [label_help.counted(each) for each in found], "gather lists a label's records."
    if not entries and not offset:
        return label_help.advice(caller.library, thread_id, [prefix]) if prefix else "No label is in use."
    return _page(entries, MOST_RESULTS, offset, budget, hint=hint)


def read(
    caller: Caller, *, id: str, thread_id: str | None = None, max_tokens: int = USUAL_TOKENS, **part: Any
) -> str:
    budget = Budget(max_tokens)
    record = caller.library.read(id, thread_id=thread_id)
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


def _listed(
    caller: Caller,
    operation: Callable[..., Sequence[Any]],
    entry: Callable[[Any], str],
    *,
    limit: int = 20,
    offset: int = 0,
    max_tokens: int = USUAL_TOKENS,
    **filters: Any,
) -> str:
    budget, advice = Budget(max_tokens), _label_advice(caller, filters)
    found = operation(
        limit=check_count(limit, "limit", 1, MOST_RESULTS) + 1,
        offset=offset,
        preview_characters=limits.USUAL_PREVIEW_CHARACTERS,
        **filters,
    )
    return _page([entry(each) for each in found], limit, offset, budget, advice)


def _label_advice(caller: Caller, filters: dict[str, Any]) -> str:
    """What to say about the labels in the filters. A label without a key is refused, with the near ones."""
    lists = {name: filters[name] for name in ("labels", "all_of", "any_of") if name in filters}
    wanted = [label for each in lists.values() if isinstance(each, list) for label in each]
    advice = label_help.advice(caller.library, filters.get("thread_id"), wanted)
    try:
        for name, each in lists.items():
            check_labels(each, name)
    except InvalidInput as error:
        raise InvalidInput(f"{error} {advice}".rstrip()) from None
    return advice


def _origin(found: Record | Hit) -> str:
    told = " ".join(label for label in found.labels if not label.startswith(_PLACE_IN_FILE))
    origin = f"[{found.id}] {fence.local_day(found.at)} {found.heading or found.author or found.kind}"
    return f"{origin} ({told[:_SHOWN_LABELS_CHARACTERS]})" if told else origin


def _hit_entry(hit: Hit) -> str:
    header = f"{hit.table_header}\n" if hit.table_header else ""
    return f"{with_warning(_origin(hit), hit.warning)}: {header}{hit.text}"


def _record_entry(record: Record, how_related: str = "") -> str:
    text = f"{paging.caption(record)}{record.text}{'…' if record.truncated else ''}"
    return f"{_origin(record)}{how_related}: {text}"


def _related_entry(related: Related) -> str:
    ways = [f"{relation} ->" for relation in related.outgoing]
    ways += [f"<- {relation}" for relation in related.incoming]
    shared = " ".join(related.shared_labels)[:_SHOWN_LABELS_CHARACTERS]
    return _record_entry(related.record, f" [{'; '.join(ways) or f'shares {shared}'}]")


def _page(
    entries: Sequence[str],
    limit: int,
    offset: int,
    budget: Budget,
    advice: str = "",
    hint: str = "read gives all of any id.",
) -> str:
    """``entries`` has one more than ``limit`` if there are more. ``advice`` is about the filters."""
    if not entries and offset:
        return "There are no more."
    if not budget.fits(advice * 2):  # Long labels must leave room for the results.
        advice = "A label is not in use. The labels tool lists those that are."
    if not entries:
        return f"{_NO_MATCH} {advice or 'Try other words or fewer filters.'}"

    def closing(shown: int) -> str:
        onward = f" For more, call again with offset={offset + shown}." if shown < len(entries) else ""
        return f"{advice} {hint}{onward}".lstrip()

    return budget.listing(entries[:limit], closing)


_BUDGET = {"max_tokens": NUMBER}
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
    Tool(timeline, "List records, oldest first.", {"labels": TEXTS, **_LISTING}, reads_only=True),
    Tool(labels, "List the labels in use.", {"prefix": TEXT, "offset": NUMBER, **_BUDGET}, reads_only=True),
    Tool(
        traverse,
        "List the records linked to one, or sharing its labels.",
        {"id": TEXT, "limit": NUMBER, "offset": NUMBER, **_BUDGET},
        required=["id"],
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
