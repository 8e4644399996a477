"""Keeps formatting that changes the meaning: text that is struck out, hidden, raised, or in a symbol font.

A reader wraps each run of such text in Unicode noncharacters, which pass through any library unchanged.
`resolve` then replaces them with what users see, such as ``[struck out: 30]`` or ``10^6``.
"""

import re
from typing import NamedTuple

STRUCK, RAISED, HIDDEN = "\ufdd0\ufdd1", "\ufdd2\ufdd3", "\ufdd4\ufdd5"
"""Each is the character that opens a run and the one that closes it."""
SLIDE = "\ufdd6"
UNKNOWN_SYMBOL = "[symbol]"

_SPECIAL = re.compile("[\ufdd0-\ufdd6\uf020-\uf0ff]")
_PRIVATE_SYMBOLS = 0xF000  # Windows puts the characters of a symbol font here.
_SYMBOL = dict(enumerate(
    " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλµνοπθρστυϖωξψζ{|}∼", 0x20
)) | dict(enumerate(
    "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪ ⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭", 0xA0
))  # fmt: skip
_WINGDINGS = dict(
    zip(b" (*JKLlnopqruvx\x9f\xa7\xa8\xd8\xdf\xe0\xe1\xe2\xe8\xf0\xfb\xfc\xfd\xfe",
        " ☎✉☺😐☹●■☐☐☐☐◆❖☒•▪☐➢←→↑↓➔⇨✗✓☒☑", strict=True)
)  # fmt: skip
_FONTS = {
    "symbol": _SYMBOL,
    "symbolmt": _SYMBOL,
    "wingdings": _WINGDINGS,
    "wingdings-regular": _WINGDINGS,
    "wingdings 2": dict(zip(b" OPQRST\xa3", " ✗✓☒☑☒☒☐", strict=True)),
    "wingdings 3": {0x20: " "},
    "webdings": dict(zip(b" acr", " ✓☐✗", strict=True)),
}
# Where raised text needs a caret: 10^6 would otherwise read as 106. "1st" and "m2" need none.
_POWER = re.compile(
    f"(?<=\\d)(?=[{STRUCK}{HIDDEN}]*{RAISED[0]}(?:[-−–+]?\\d|[ijkntxy]{RAISED[1]}))"
    f"|(?<=[\\w)])(?={RAISED[0]}[-−–]\\w)"
)
_TICKS = set("☐☑☒✓✔✗✘")
_BULLETS = {"\uf0b7": "•", "\uf0a7": "▪", "\uf020": " "}  # The same in whatever font they are found.


class Look(NamedTuple):
    struck: bool = False
    raised: bool = False
    font: str = ""

    def apply(self, text: str) -> str:
        if is_symbol_font(self.font):
            text = "".join(symbol(character, self.font) for character in text)
        if self.raised:
            text = wrap(text, RAISED)
        return wrap(text, STRUCK) if self.struck else text


def slide_start(*, is_hidden: bool) -> str:
    return f"{SLIDE}[hidden slide]" if is_hidden else SLIDE


def is_symbol_font(font: str) -> bool:
    return font.lower() in _FONTS


def tick(bullet: str, font: str) -> str:
    """A list's bullet if it says yes or no, as in a checklist. Empty for an ordinary bullet."""
    shown = symbol(bullet, font) if len(bullet) == 1 and is_symbol_font(font) else bullet
    return shown if shown in _TICKS else ""


def symbol(character: str, font: str) -> str:
    """What a font of symbols draws for a character."""
    code = ord(character)
    if code >= _PRIVATE_SYMBOLS:
        code -= _PRIVATE_SYMBOLS
    if not 0x20 <= code <= 0xFF or character.isspace():
        return character
    return _FONTS.get(font.lower(), {}).get(code) or chr(_PRIVATE_SYMBOLS + code)


def wrap(text: str, mark: str) -> str:
    if not text.strip():
        return text
    return mark[0] + text.replace(mark[0], "").replace(mark[1], "") + mark[1]


def resolve(text: str) -> str:
    """Join neighbouring runs that have the same mark, and write each mark out."""
    if not _SPECIAL.search(text):
        return text
    for start, end in map(tuple, (HIDDEN, STRUCK, RAISED)):
        text = re.sub(f"{end}(\\s*){start}", r"\1", text)
    text = re.sub(f"(?<=\\d){RAISED[1]}(?=\\d)", " ", _POWER.sub("^", text))
    for mark, label in (STRUCK, "struck out"), (HIDDEN, "hidden"):
        text = re.sub(f"{mark[0]}(\\s*)", f"\\1[{label}: ", text)
        text = re.sub(f"(?<!\\s)(\\s*+){mark[1]}", r"]\1", text)
    return _SPECIAL.sub(_left_over, text)


def _left_over(found: re.Match[str]) -> str:
    return "" if found[0] >= STRUCK[0] else _BULLETS.get(found[0], UNKNOWN_SYMBOL)
