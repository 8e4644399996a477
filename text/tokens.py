"""Counts tokens with a Hugging Face or tiktoken tokenizer, or with a caller's function."""

import functools
import re
import time
import warnings
from collections.abc import Callable, Sized
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from library_of_context.core.errors import InvalidInput, LibraryError, NotFound, Unavailable
from library_of_context.core.process_forks import BackgroundThread, fork_delayed, whole_import
from library_of_context.core.request import CountKind
from library_of_context.core.validation import check_name, shown
from library_of_context.core.values import to_bytes, well_formed
from library_of_context.text.hub import model_file
from library_of_context.text.native import native_call

PIECE_CHARACTERS = 100_000

_WORD_END = re.compile(r"(?<=\w)\s")


TokenizerChoice: TypeAlias = str | PathLike[str] | Callable[[str], int | Sized] | None

DEFAULT_TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"
"""Small, openly licensed, and it counts more tokens than OpenAI's on prose, code, JSON and Chinese."""

RETRY_SECONDS = 30
"""The pause between attempts to fetch the default tokenizer."""

_TIKTOKEN_SUFFIXES = ("k_base", "k_edit", "k_harmony")
_MOST_REMEMBERED = 20_000
_PROBE = "Counting 1,234 tokens: def f(x):\n    return x  # 数据库 0x3fa9 naïve"


class Tokenizer:
    """Never pads or truncates, and reads a special token's spelling as ordinary text."""

    def __init__(self, path: Path) -> None:
        import tokenizers

        try:
            loaded = tokenizers.Tokenizer.from_file(str(path))
        except Exception as error:  # The library raises the bare base class.
            raise InvalidInput(f"{path} is not a tokenizer.json. Name one, or a model on the hub.") from error
        self._options: dict[str, object] = {}
        if hasattr(loaded, "compile"):
            loaded = loaded.compile()
            self._options = {"padding": None, "truncation": None, "encode_special_tokens": True}
        else:
            loaded.no_padding()
            loaded.no_truncation()
            loaded.encode_special_tokens = True
        self._encode = loaded.encode

    def ids(self, text: str, *, framed: bool = False) -> list[int]:
        """``framed`` adds the model's own start and end tokens."""
        ids: list[int] = self._encode(well_formed(text), add_special_tokens=framed, **self._options).ids
        return ids


def count_in_pieces(count: Callable[[str], int], text: str) -> int:
    """A tokenizer takes twenty times a text's size in memory, so a long text is given to it in pieces.

    A piece ends between a word and a space, which no token spans. Where there is no such place, the cut may
    change the count, and a token is added for it.
    """
    total = start = 0
    while len(text) - start > PIECE_CHARACTERS:
        end = start + PIECE_CHARACTERS
        if gap := _WORD_END.search(text, end - PIECE_CHARACTERS // 8, end):
            end = gap.start()
        total += count(text[start:end]) + (gap is None)
        start = end
    return total + count(text[start:])


@dataclass(frozen=True)
class Counter:
    name: str
    """Differs whenever counts may differ, so that a stored desk is not continued under another counter."""
    kind: CountKind
    count: Callable[[str], int]


def counter_for(choice: TokenizerChoice) -> Counter:
    """The counter for a choice. A missing named tokenizer is an error; the default falls back to bytes."""
    if choice is None:
        return _default.counter()
    if callable(choice):
        return _callable_counter(choice)
    return _named_counter(
        check_name(str(choice) if isinstance(choice, PathLike) else choice, "tokenizer", 4096)
    )


def count_up_to(count: Callable[[str], int], text: str, limit: int) -> int:
    """The count, or some number over the limit, found without reading the whole of a huge text."""
    reach = 8 * limit + 256
    while reach < len(text):
        if (tokens := count(text[:reach])) > limit + 16:
            return tokens
        reach *= 4
    return count(text)


class _DefaultTokenizer:
    """The first call waits for the tokenizer. If that fails, later attempts run in the background."""

    def __init__(self) -> None:
        self._counter: Counter | None = None
        self._retry_at = 0.0
        self._retries = BackgroundThread("libctx-tokenizer")

    def counter(self) -> Counter:
        if self._counter is None:
            try:
                self._counter = self._fetch()
            except Unavailable as error:
                self._counter = Counter("bytes", "bytes", lambda text: len(to_bytes(text)))
                warnings.warn(f"Counting a token for each byte, so less will fit. {error}", stacklevel=2)
        elif self._counter.kind == "bytes" and time.monotonic() > self._retry_at:
            self._retries.start(self._retry)
        return self._counter

    def _retry(self) -> None:
        with suppress(LibraryError):
            self._counter = self._fetch()

    def _fetch(self) -> Counter:
        try:
            return Counter(DEFAULT_TOKENIZER, "estimate", _named_counter(DEFAULT_TOKENIZER).count)
        finally:
            self._retry_at = time.monotonic() + RETRY_SECONDS


_default = _DefaultTokenizer()


@functools.lru_cache(maxsize=8)
def _named_counter(name: str) -> Counter:
    path = Path(name).expanduser()
    if name.endswith(_TIKTOKEN_SUFFIXES) and not path.exists():
        return Counter(name, "tokenizer", _remembering(_tiktoken_count(name)))
    if name.endswith(".json") and not path.is_file():
        raise InvalidInput(f"tokenizer is {shown(name)}, and no such file exists. Check the path.")
    try:
        with fork_delayed():
            file = path if path.is_file() else model_file(name, "tokenizer.json")
        with native_call(), whole_import():
            tokenizer = Tokenizer(file)
    except NotFound as error:
        raise InvalidInput(str(error)) from error
    return Counter(name, "tokenizer", _remembering(lambda text: len(tokenizer.ids(text))))


def _remembering(count: Callable[[str], int]) -> Callable[[str], int]:
    """Caches counts, since each laying counts the same turns. Keys are hashes, so no erased text is kept."""
    known: dict[tuple[int, int], int] = {}

    def remembered(text: str) -> int:
        if (tokens := known.get(key := (hash(text), len(text)))) is None:
            if len(known) >= _MOST_REMEMBERED:
                known.clear()
            tokens = known[key] = count_in_pieces(count, text)
        return tokens

    return remembered


def _tiktoken_count(name: str) -> Callable[[str], int]:
    try:
        with whole_import():
            import tiktoken
    except ImportError as error:
        raise Unavailable(f"The tokenizer {name!r} needs tiktoken. Run: pip install tiktoken") from error
    if name not in (known := tiktoken.list_encoding_names()):
        raise InvalidInput(f"tokenizer is {shown(name)}; tiktoken has {', '.join(known)}.")
    try:
        encoding = tiktoken.get_encoding(name)
    except (OSError, ValueError) as error:
        raise Unavailable(
            f"tiktoken could not fetch {name!r} ({type(error).__name__}). "
            "Check the connection, or set TIKTOKEN_CACHE_DIR to a folder that has it."
        ) from error
    return lambda text: len(encoding.encode_ordinary(well_formed(text)))


def _callable_counter(function: Callable[[str], int | Sized]) -> Counter:
    def count(text: str) -> int:
        result = function(well_formed(text))
        if isinstance(result, Sized):
            return len(result)
        if not hasattr(result, "__index__") or result < 0:
            raise InvalidInput(f"The tokenizer returned {shown(result)}; return a count, or the tokens.")
        return int(result)

    name = getattr(function, "__qualname__", type(function).__qualname__)
    return Counter(f"{name} ({count(_PROBE)})", "tokenizer", count)
