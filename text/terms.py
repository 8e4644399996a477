"""Text into search terms, the same way for what is stored and for what is asked.

JSON's escapes are undone, case and accents are folded, and English and Arabic words are stemmed. An
identifier gives itself and its parts. Scripts written without spaces give pairs of characters. Stored
keywords depend on all of this, so a change here needs a migration that rebuilds them.
"""

import functools
import re
import unicodedata

import Stemmer

from library_of_context.core.process_forks import fork_safe_lock
from library_of_context.text import arabic, encoded
from library_of_context.text.english import BASE_FORMS, STOP_WORDS

LONGEST_TERM = 80
KNOWN_CHUNKS = 20_000
"""How many runs of characters keep their terms in memory. A log full of timestamps fills any number."""

_HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"
# Thai and Lao, Tibetan, Myanmar, Khmer, kana, Hangul (whose particles join the word), and Han.
_UNSPACED = (
    f"\u0e00-\u0eff\u0f40-\u0fbc\u1000-\u109f\u1780-\u17d3\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7a3{_HAN}"
)
# Python's \w leaves out the vowel signs of Indic scripts, and would cut their words to pieces.
_LETTER = "[\\w\u0900-\u0963\u0966-\u0dff]"
_ACCENTS = "[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0610-\u061a\u0640\u064b-\u065f\u0670]"
# These take milliseconds to compile, which a hook cannot spare for text that has none of those scripts.
_UNSPACED_RUN = f"([{_UNSPACED}]+)"
_IS_HAN = f"[{_HAN}]"
_WORD = re.compile(f"{_LETTER}+(?:(?:[-./\\\\@'’]|::?){_LETTER}+)*")
_JOINT = re.compile(r"[-./\\@:_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])")
_VERSION_V = re.compile(r"(?<![^\W_])[vV](?=\d+\.\d)")
_VERSION = re.compile(r"(?<!\d)(\d+\.\d+)((?:\.\d+)*)")
_POSSESSIVE = re.compile("['’]s$")
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "'": "", "’": ""}
    | arabic.LETTERS
    | arabic.DIGITS
)

_stemmer = Stemmer.Stemmer("porter")  # Unlike "english", this algorithm is frozen.
_stemmer_lock = fork_safe_lock()


ROOT_LETTERS = 5
WILDCARD = "*"


def terms(text: str) -> set[str]:
    """Every term under which the text is indexed."""
    found: set[str] = set()
    for chunk in set(text.split()):
        found.update(_terms_of(chunk))
    return found


def ordered_terms(text: str) -> list[str]:
    """The same terms, in the order that they first occur. For short texts."""
    return list(dict.fromkeys(term for chunk in text.split() for term in _terms_of(chunk)))


def _terms_of(chunk: str) -> tuple[str, ...]:
    return _known_chunk(chunk) if len(chunk) <= LONGEST_TERM else _chunk_terms(chunk)


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    """The terms of a run of characters with no white space in it."""
    if "\\" in chunk:
        return tuple(term for reading in encoded.readings(chunk) for term in _plain_terms(reading))
    return _plain_terms(chunk)


def _plain_terms(chunk: str) -> tuple[str, ...]:
    if not chunk.isascii():
        chunk = unicodedata.normalize("NFC", re.sub(_ACCENTS, "", unicodedata.normalize("NFKD", chunk)))
    found: list[str] = []
    for n, run in enumerate([chunk] if chunk.isascii() else re.split(_UNSPACED_RUN, chunk)):
        if n % 2:
            found += [run[i : i + 2] for i in range(max(1, len(run) - 1))]
            found += re.findall(_IS_HAN, run)  # One such character is often a word.
        else:
            found += [term for word in _WORD.findall(run) for term in _word_terms(word)]
    return tuple(found)


_known_chunk = functools.lru_cache(maxsize=KNOWN_CHUNKS)(_chunk_terms)


def _word_terms(word: str) -> list[str]:
    """``src/parseConfig.ts`` gives itself, ``parseConfig.ts``, ``parseConfig``, and each part."""
    if word.isascii() and word.isdigit():
        return [word[:LONGEST_TERM]]
    if "." in word:
        word = _VERSION_V.sub("", word)
    pieces = [piece for piece in _JOINT.split(_POSSESSIVE.sub("", word)) if piece]
    found = []
    for piece in pieces:
        if piece.isascii() and piece.isdigit():  # Most of a log's pieces. They have no stem and no humps.
            found.append(piece)
            continue
        if "\u0620" <= piece[0] <= "\u06d3":
            found += arabic.stems(_fold(piece))
            continue
        found.append(_stem(piece))
        if piece[0] in "vV" and piece[1:].isdigit():
            found.append(piece[1:])
        if len(humps := _HUMP.split(piece)) > 1:
            found += map(_stem, humps)
    if len(pieces) > 1:
        for compound in dict.fromkeys([word, *word.split("/"), *re.split(r"[./\\:@]", word)]):
            if len(parts := [part for part in _JOINT.split(compound) if part]) > 1:
                found.append(_fold("_".join(parts)))
        for series, rest in _VERSION.findall(word):  # "lib-3.14.2.zip" is found by "3.14.2" and "3.14".
            found += [_fold(version).replace(".", "_") for version in (series + rest, series)]
    return [term[:LONGEST_TERM] for term in found if term]


def _fold(word: str) -> str:
    return word.lower().replace("'", "") if word.isascii() else word.casefold().translate(_PLAIN_LETTERS)


def _stem(word: str) -> str:
    word = _fold(word)
    word = BASE_FORMS.get(word, word)
    if len(word) < 4 or not (word.isascii() and word.isalpha()) or word in STOP_WORDS:
        return word
    with _stemmer_lock:
        stem: str = _stemmer.stemWord(word)
    return word if stem in STOP_WORDS else stem  # "theme" must not be taken for "them".


def root(term: str) -> str | None:
    start = term[:ROOT_LETTERS]
    return start + WILDCARD if len(start) == ROOT_LETTERS and start.isalpha() else None
