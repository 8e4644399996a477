"""Reads LoCoMo and LongMemEval in the formats that their authors publish."""

import gzip
import json
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

LOCOMO_KINDS = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
"""The fifth category has no answer in the conversation, and so is left out."""


@dataclass(frozen=True)
class Turn:
    session: str
    role: str
    speaker: str | None
    text: str
    at: datetime


@dataclass(frozen=True)
class Question:
    text: str
    kind: str
    answer: str
    evidence: frozenset[int]
    """Indexes of turns."""
    sessions: frozenset[str]
    at: datetime


@dataclass(frozen=True)
class History:
    dataset: str
    turns: Sequence[Turn]
    questions: Sequence[Question]


def read(path: Path) -> Iterator[History]:
    """From a JSON file, which may be gzipped, or from a zip or a folder of them."""
    try:
        for data in _files(path):
            value = json.loads(data)
            for item in value if isinstance(value, list) else [value]:
                history = _locomo(item) if "qa" in item else _longmemeval(item)
                if history.questions:
                    yield history
    except OSError as error:
        raise SystemExit(f"{path} cannot be read: {error.strerror or error}.") from None
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise SystemExit(f"{path} is neither LoCoMo nor LongMemEval as published: {error!r:.200}") from None


def _files(path: Path) -> Iterator[bytes]:
    if path.is_dir():
        yield from (file.read_bytes() for file in sorted(path.rglob("*.json")))
    elif path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            names = [n for n in archive.namelist() if n.endswith(".json") and not n.startswith("__MACOSX/")]
            yield from map(archive.read, sorted(names))
    else:
        yield gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def _locomo(item: dict[str, Any]) -> History:
    """``locomo10.json`` nests each conversation. In the single files, its fields are at the top."""
    talk = item.get("conversation", item)
    turns: list[Turn] = []
    places = {}
    for session in sorted(filter(re.compile(r"session_\d+").fullmatch, talk), key=lambda key: int(key[8:])):
        start = datetime.strptime(talk[f"{session}_date_time"], "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for n, said in enumerate(talk[session]):
            places[said["dia_id"]] = len(turns)
            role = "user" if said["speaker"] == talk["speaker_a"] else "assistant"
            photo = f" [photo: {said['blip_caption']}]" if said.get("blip_caption") else ""
            turns.append(Turn(session, role, said["speaker"], said["text"] + photo, _after(start, n)))
    questions = []
    for asked in item["qa"]:
        # A few labels hold two ids, or one that is mistyped.
        ids = re.findall(r"D\d+:\d+", " ".join(asked["evidence"]))
        evidence = frozenset(places[each] for each in ids if each in places)
        if evidence and (kind := LOCOMO_KINDS.get(asked["category"])):
            sessions = frozenset(turns[n].session for n in evidence)
            questions.append(
                Question(asked["question"], kind, str(asked["answer"]), evidence, sessions, turns[-1].at)
            )
    return History("LoCoMo", turns, questions)


def _longmemeval(item: dict[str, Any]) -> History:
    """Each question has a history of its own. One whose id ends in ``_abs`` has no answer in it."""
    turns: list[Turn] = []
    evidence = set()
    dates = map(_longmemeval_time, item["haystack_dates"])
    sessions = zip(dates, item["haystack_session_ids"], item["haystack_sessions"], strict=True)
    for start, session, messages in sorted(sessions, key=lambda each: each[0]):
        for n, message in enumerate(messages):
            if message["content"].strip():
                if message.get("has_answer"):
                    evidence.add(len(turns))
                turns.append(Turn(session, message["role"], None, message["content"], _after(start, n)))
    question = Question(
        item["question"],
        item["question_type"],
        str(item["answer"]),
        frozenset(evidence),
        frozenset(item["answer_session_ids"]),
        _longmemeval_time(item["question_date"]),
    )
    answerable = evidence and not item["question_id"].endswith("_abs")
    return History("LongMemEval", turns, [question] if answerable else [])


def _longmemeval_time(text: str) -> datetime:
    return datetime.strptime(text, "%Y/%m/%d (%a) %H:%M").replace(tzinfo=UTC)


def _after(start: datetime, turns: int) -> datetime:
    """Only sessions have a time, so turns are put a second apart."""
    return start + timedelta(seconds=turns)
