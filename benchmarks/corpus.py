"""Seeded conversation with the statistics of real text, though not its sense.

Phrases come from the prose of Python's own docstrings and help topics, which gives a Zipfian vocabulary
with its stop words. Generated names and identifiers give the long tail. Each sitting keeps to a topic.
"""

import itertools
import random
import re
import sysconfig
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics as help_topics

from library_of_context.core.records import Role
from library_of_context.text.passages import PASSAGE_BYTES

TOPIC_WORDS = 200
ON_TOPIC = 0.6
"""The share of phrases that come from the sitting's topic."""
NAMES = 2_000_000
NAMES_PER_PHRASE = 0.2
SPEAKERS: tuple[tuple[Role, str], ...] = (("user", "Customer"), ("assistant", "Engineer"))

_SYLLABLES = [onset + vowel for onset in "bdfgklmnprstvz" for vowel in ("a", "e", "i", "o", "ur", "an")]
_OPENINGS = (
    "What did we decide about",
    "Why does",
    "Do you remember how",
    "When did you say that",
    "Which one was",
    "Can you remind me whether",
)


@dataclass(frozen=True, slots=True)
class Turn:
    """Its text fits one passage, so a library has as many passages as events."""

    text: str
    role: Role
    author: str
    at: datetime
    topic: int


class Writer:
    def __init__(self, seed: int | str) -> None:
        self._random = random.Random(seed)
        self._topics = topics()

    def sittings(self) -> Iterator[list[Turn]]:
        """Without end. Two speakers take turns, and an hour or more passes between sittings."""
        at = datetime(2015, 1, 1, tzinfo=UTC)
        while True:
            topic, sitting = self.topic(), []
            for role, author in SPEAKERS * self._random.randint(3, 30):
                words = 3 + int(self._random.lognormvariate(3.0 if role == "user" else 3.6, 0.7))
                at += timedelta(seconds=self._random.randint(5, 90))
                asks = role == "user" and self._random.random() < 0.3
                text = self.question(topic) if asks else self.statement(topic, words)
                sitting.append(Turn(text[:PASSAGE_BYTES], role, author, at, topic))
            yield sitting
            at += timedelta(hours=self._random.uniform(1, 4))

    def topic(self) -> int:
        return self._random.randrange(len(self._topics))

    def question(self, topic: int) -> str:
        words = self._words(topic, self._random.randint(5, 11))
        return f"{self._random.choice(_OPENINGS)} {' '.join(words)}?"

    def statement(self, topic: int, words: int) -> str:
        sentences = []
        while words:
            sentence = " ".join(self._words(topic, count := min(words, self._random.randint(6, 22))))
            sentences.append(f"{sentence[0].upper()}{sentence[1:]}.")
            words -= count
        return " ".join(sentences)

    def _words(self, topic: int, count: int) -> list[str]:
        chance, words = self._random.random, []
        while len(words) < count:
            source = self._topics[topic if chance() < ON_TOPIC else self.topic()]
            start = int(chance() * TOPIC_WORDS)
            words += source[start : start + 2 + int(chance() * 5)]
            if chance() < NAMES_PER_PHRASE:
                words.append(_name(int(NAMES ** chance())))  # A log-uniform rank follows Zipf's law.
        return words[:count]


def history(count: int) -> Iterator[Turn]:
    """The same for every caller: a shorter history is the start of a longer one."""
    return itertools.islice(itertools.chain.from_iterable(Writer("history").sittings()), count)


def exchanges(count: int, passages: int, *, seed: str, words: int | None = None) -> list[tuple[str, str]]:
    """Inputs that never repeat, on topics that a history of this size has, each with a short reply.

    An input is a question, or with ``words`` a statement of that length.
    """
    writer, choose = Writer(seed), random.Random(seed).choice
    discussed = [turn.topic for turn in history(min(passages, 5_000))]
    made: dict[str, str] = {}
    while len(made) < count:
        topic = choose(discussed)
        said = writer.question(topic) if words is None else writer.statement(topic, words)
        made[said] = writer.statement(topic, 20)
    return list(made.items())


@cache
def topics() -> list[list[str]]:
    """Runs of consecutive words. The source files are read, since importing some has effects."""
    prose = list(help_topics.values())
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        prose += path.read_text(encoding="utf-8", errors="ignore").split('"""')[1::2]
    lines = dict.fromkeys(line.strip() for text in prose for line in text.splitlines())
    sentences = " ".join(line for line in lines if line.count(" ") > 5 and not line.startswith(">>>"))
    words = re.findall(r"[A-Za-z]\w*(?:['.-]\w+)*", sentences, re.ASCII)
    return [words[start : start + TOPIC_WORDS] for start in range(0, len(words) - TOPIC_WORDS, TOPIC_WORDS)]


def _name(rank: int) -> str:
    """A name, an identifier, a path or an error code: always the same for a rank."""
    rest, style = divmod(rank, 8)
    first, second, third = (_SYLLABLES[rest // len(_SYLLABLES) ** n % len(_SYLLABLES)] for n in range(3))
    stem = first + second + third
    match style:
        case 0:
            return f"max_{stem}_count"
        case 1:
            return f"parse{stem.title()}"
        case 2:
            return f"src/{first}{second}/{stem}.py"
        case 3:
            return f"E{1000 + rest}"
        case _:
            return stem.title() + "klms"[style - 4]
