"""Keeps formatting that changes the meaning: struck, hidden, raised, lowered and symbol text.

A reader wraps each run of such text in Unicode noncharacters, which pass through any library unchanged.
`resolve` then replaces them with what users see, such as ``[struck out: 30]`` or ``10^6``.
"""

import re
from typing import NamedTuple

STRUCK, RAISED, HIDDEN, LOWERED = "\ufdd0\ufdd1", "\ufdd2\ufdd3", "\ufdd4\ufdd5", "\ufdd6\ufdd7"
"""Each is the character that opens a run and the one that closes it."""
SLIDE = "\ufdd8"
UNKNOWN_SYMBOL = "[symbol]"

_SPECIAL = re.compile("[\ufdd0-\ufdd8\uf020-\uf0ff]")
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
_SHIFTED = re.compile(
    f"([{STRUCK}{HIDDEN}]*+)([{RAISED[0]}{LOWERED[0]}])([^{RAISED}{LOWERED}]*+)[{RAISED[1]}{LOWERED[1]}]"
)
_FRACTION = re.compile(f"(?<=\\d)(?={RAISED[0]}\\d+{RAISED[1]}[/⁄]{LOWERED[0]}\\d)")
_BASE = re.compile(f"(?:[^\\W_]|[){RAISED[1]}{LOWERED[1]}]|\\d[.,%])\\Z")
_SCRIPT = re.compile(r"[-−–+(]?\w")
_ORDINAL = re.compile(r"(?i)(?:st|nd|rd|th|[aeo]|er|è?re|ème)\W*")
_EXPRESSION = re.compile(r"[^(][^-−+*/]*+[-−+*/]\s*\w.*")
_TICKS = set("☐☑☒✓✔✗✘")
_BULLETS = {"\uf0b7": "•", "\uf0a7": "▪", "\uf020": " "}  # The same in whatever font they are found.


class Look(NamedTuple):
    struck: bool = False
    raised: bool = False
    lowered: bool = False
    font: str = ""

    def apply(self, text: str) -> str:
        if is_symbol_font(self.font):
            text = "".join(symbol(character, self.font) for character in text)
        if self.raised or self.lowered:
            text = wrap(text, RAISED if self.raised else LOWERED)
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
    for start, end in map(tuple, (HIDDEN, STRUCK, RAISED, LOWERED)):
        text = re.sub(f"{end}(\\s*){start}", r"\1", text)
    text = _SHIFTED.sub(_shifted, _FRACTION.sub(" ", text))
    for mark, label in (STRUCK, "struck out"), (HIDDEN, "hidden"):
        text = re.sub(f"{mark[0]}(\\s*)", f"\\1[{label}: ", text)
        text = re.sub(f"(?<!\\s)(\\s*+){mark[1]}", r"]\1", text)
    return _SPECIAL.sub(_left_over, text)


def _shifted(run: re.Match[str]) -> str:
    """Raised or lowered text, with a sign where it would otherwise read as part of its neighbour."""
    other_marks, mark, text = run.groups()
    before, after = run.string[max(run.start() - 2, 0) : run.start()], run.string[run.end() : run.end() + 1]
    sign = _sign(before, text, is_raised=mark == RAISED[0])
    if sign and _EXPRESSION.fullmatch(text):
        text = f"({text})"
    runs_on = (text[-1:] + after).isdigit() or (sign and (text[-1:] + after).isalpha())
    return f"{sign}{other_marks}{text}{' ' if after and runs_on else ''}"


def _sign(before: str, text: str, *, is_raised: bool) -> str:
    """People write m2, CO2, Ca(OH)2 and 1st without a sign, and search for them so."""
    if not (_BASE.search(before) and _SCRIPT.match(text)):
        return ""
    if text[0].isdigit() and (before[-1].isalpha() or (before[-1] == ")" and not is_raised)):
        return ""
    if is_raised:
        return "" if _ORDINAL.fullmatch(text) else "^"
    return "_"


def _left_over(found: re.Match[str]) -> str:
    return "" if found[0] >= STRUCK[0] else _BULLETS.get(found[0], UNKNOWN_SYMBOL)
