"""How much of the labelled evidence reaches the request, on LoCoMo or LongMemEval.

Each history is recorded in a thread, and each question is previewed with default settings, as on the day
that the data set gives for it, or else after the last turn.

  Evidence   The share of a question's evidence turns that the request holds: nine tenths of a turn's
             words, or 90 words of a longer one.
  Trimming   The same, for the newest turns that fit the budget.
  all@5      Whether `search` ranks all of the question's evidence sessions among the first five.

With --endpoint, a model also answers each question three times: from our request, from the trimmed
transcript, and from the whole one. A model grades the answers. That is six calls a question, so try
--first 1. The key is read from OPENAI_API_KEY. Libraries and replies are kept in --folder.
"""

import argparse
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from datetime import datetime
from itertools import islice
from pathlib import Path
from statistics import mean
from unittest import mock

from benchmarks import datasets, support
from benchmarks.answers import Examiner, Refused
from benchmarks.datasets import History, Question, Turn
from library_of_context import ContextGovernor, EmbedderSpec, LibraryError, LibraryOfContext, Request
from library_of_context.core.formats.base import message_tokens, spoken
from library_of_context.core.values import Message, digest
from library_of_context.governor.recall import query

THREAD = "history"
SESSIONS_RANKED = 5
HITS = 100
ENOUGH_WORDS, ENOUGH_SHARE = 100, 0.9
INDEXING_SECONDS = 3_600
TOOL = {"type": "function", "function": {"name": "get_time", "parameters": {"type": "object"}}}
SYSTEM_PROMPT = "Today is {:%d %B %Y}. Answer the last question briefly, from the earlier conversation."

Scores = dict[str, float]


def main(arguments: Sequence[str] | None = None) -> None:
    given = _flags(arguments)
    given.folder.mkdir(parents=True, exist_ok=True)
    examiner = given.endpoint and Examiner(
        given.endpoint, given.model, given.judge or given.model, given.folder / "replies.jsonl"
    )
    by_kind: defaultdict[str, list[Scores]] = defaultdict(list)
    names = []
    try:
        for history in islice(datasets.read(given.path), given.first):
            names.append(history.dataset)
            print(f"History {len(names)}: {len(history.turns):,} turns", file=sys.stderr)
            for question, scores in zip(history.questions, _scores(history, given, examiner), strict=True):
                by_kind[question.kind].append(scores)
    except (LibraryError, Refused) as error:
        raise SystemExit(f"No figures: {error}") from None
    support.require(names, f"{given.path} holds no question with evidence.")
    about = f"{names[0]}, {len(names)} histories, a budget of {given.budget:,} tokens"
    _report(by_kind, about + ", one tool on offer" * given.agent + ".", given.folder)


def _flags(arguments: Sequence[str] | None) -> argparse.Namespace:
    flags = support.parser(__doc__)
    flags.add_argument("path", type=Path, help="locomo10.json or longmemeval_s.json; also zipped or split")
    flags.add_argument("--budget", type=int, default=2_000, help="tokens in a request (default: 2,000)")
    flags.add_argument("--agent", action="store_true", help="count a tool as on offer")
    flags.add_argument("--first", type=int, metavar="N", help="only this many histories")
    flags.add_argument("--embedder", metavar="NAME", help="a hub name or a folder")
    for option in ("--onnx-file", "--query-prefix", "--passage-prefix"):
        flags.add_argument(option, help="as for libctx embedder")
    flags.add_argument("--endpoint", metavar="URL", help="such as http://localhost:11434/v1")
    flags.add_argument("--model", help="the model that answers")
    flags.add_argument("--judge", metavar="MODEL", help="the model that grades (default: the same)")
    given = flags.parse_args(arguments)
    if bool(given.endpoint) != bool(given.model):
        flags.error("--endpoint and --model go together")
    return given


def _scores(history: History, given: argparse.Namespace, examiner: Examiner | None) -> Iterator[Scores]:
    spec = given.embedder and EmbedderSpec(
        given.embedder, given.onnx_file, None, given.query_prefix, given.passage_prefix
    )
    name = digest([spec and asdict(spec), repr(history.turns)]).hex()[:16]
    with LibraryOfContext(given.folder / f"evidence-{name}.sqlite", redis_url="", embedder=spec) as library:
        context = library.open_context_governor(THREAD, token_budget=given.budget, timezone="UTC")
        ids = _record(context, history.turns)
        support.require(library.flush(INDEXING_SECONDS), f"not indexed. {library.status()['problems']}")
        session_of = {event: turn.session for event, turn in zip(ids, history.turns, strict=True)}
        whole, governed = _transcript(history.turns), context.governed
        sizes = [message_tokens(message, governed.format, governed.counter.count) for message in whole]

        for question in history.questions:
            system = SYSTEM_PROMPT.format(question.at) if examiner else ""
            with _asked_at(question.at):
                request = context.preview(question.text, system_prompt=system, tools=[TOOL] * given.agent)
                hits = library.search(question.text, thread_id=THREAD, limit=HITS)
            start = _trimmed_start(sizes, given.budget - governed.counter.count(f"{system} {question.text}"))
            ranked = list(dict.fromkeys(session_of[hit.id] for hit in hits))
            scores = {
                "Evidence": mean(_holds(request, ids[n], history.turns[n]) for n in question.evidence),
                "Trimming": mean(n >= start for n in question.evidence),
                "all@5": float(question.sessions.issubset(ranked[:SESSIONS_RANKED])),
            }
            if examiner:
                scores |= _answers(examiner, question, request, whole, start)
            yield scores


def _asked_at(at: datetime) -> AbstractContextManager[object]:
    """Has recall count "two days ago" from the day of the question, and not from today."""
    parse = query.Question.of
    return mock.patch.object(query.Question, "of", lambda text, _now, **rest: parse(text, at, **rest))


def _record(context: ContextGovernor, turns: Sequence[Turn]) -> list[str]:
    """The id of each turn's event. Those that an earlier run stored are not stored again."""
    ids: list[str] = []
    while page := context.history(after=len(ids), limit=100):
        ids += [event.id for event in page]
    return ids + [context.record(t.role, t.text, name=t.speaker, at=t.at).id for t in turns[len(ids) :]]


def _transcript(turns: Sequence[Turn]) -> list[Message]:
    """With speakers and each session's date, since recalled passages have both."""
    messages = []
    for n, turn in enumerate(turns):
        date = "" if n and turn.session == turns[n - 1].session else f"[{turn.at:%Y-%m-%d}] "
        messages.append({"role": turn.role, "content": date + spoken(turn.text, turn.speaker)})
    return messages


def _trimmed_start(sizes: Sequence[int], room: int) -> int:
    start = len(sizes)
    while start and (room := room - sizes[start - 1]) >= 0:
        start -= 1
    return start


def _holds(request: Request, event: str, turn: Turn) -> bool:
    items = [item for item in (*request.desk.recent, *request.desk.recalled) if item.id == event]
    said, shown = Counter(turn.text.split()), Counter(word for item in items for word in item.text.split())
    return (said & shown).total() >= ENOUGH_SHARE * min(said.total(), ENOUGH_WORDS)


def _answers(
    examiner: Examiner, question: Question, request: Request, whole: Sequence[Message], start: int
) -> Scores:
    system = {"role": "system", "content": SYSTEM_PROMPT.format(question.at)}
    asked = {"role": "user", "content": question.text}
    scores: Scores = {
        "Right: ours": examiner.is_right(request.messages, question),
        "Right: trimming": examiner.is_right([system, *whole[start:], asked], question),
    }
    try:
        right, refused = examiner.is_right([system, *whole, asked], question), False
    except Refused:  # It may be over the model's window, and then counts as wrong.
        right, refused = False, True
    return scores | {"Right: whole": right, "Whole refused": refused}


def _report(by_kind: dict[str, list[Scores]], about: str, folder: Path) -> None:
    groups = dict(sorted(by_kind.items())) | {"all": [each for kind in by_kind.values() for each in kind]}
    columns = list(groups["all"][0])
    rows = {
        kind: {"Questions": len(scores)} | {name: mean(each[name] for each in scores) for name in columns}
        for kind, scores in groups.items()
    }
    print(f"| Kind | Questions | {' | '.join(columns)} |\n|---|--:|{'--:|' * len(columns)}")
    for kind, row in rows.items():
        print(f"| {kind} | {row['Questions']:,} | {' | '.join(f'{row[name]:.3f}' for name in columns)} |")
    print("", about, sep="\n")
    saved = json.dumps({"notes": [about], "rows": rows}, indent=2)
    (folder / "evidence.json").write_text(saved, encoding="utf-8")


if __name__ == "__main__":
    main()
