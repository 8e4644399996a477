"""One interface over tokenizers 0.2x and 1.x, which differ in how they are set up and called."""

import re
from collections.abc import Callable
from pathlib import Path

from library_of_context.core.errors import InvalidInput
from library_of_context.core.values import well_formed

PIECE_CHARACTERS = 100_000

_WORD_END = re.compile(r"(?<=\w)\s")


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
