"""Tells whether a user's message reads as a rule for the rest of the conversation."""

import re

LONGEST_RULE_CHARACTERS = 2_000

_ENGLISH = re.compile(
    r"(?:^|[.!?:;,]\s+|\b(?:please|and|but|also)\s+|^\s*[-*]\s+)"
    r"(?:never\b(?!\s+(?:mind|\w+ed|been|had|thought|knew|seen|heard)\b)|always\b(?!\s+\w+ed\b)"
    r"|(?:do not|don['’]?t)\b(?!\s+(?:worry|know|think|have)\b)"
    r"|make sure|remember(?::| to| that)|avoid\b|only use|use only|stop (?!\w*thing)\w+ing\b|(?:new )?rule:)"
    r"|\b(?:from now on|from here on|going forward|at all times|under no circumstances|off.limits"
    r"|for the rest of (?:this|the|our) (?:session|conversation|chat|task|job|work)"
    r"|you must|(?:must|should) (?:never|always)|must (?:not|stay|remain)|(?:are|is|['’]re) not allowed)\b",
    re.MULTILINE,
)
_ENGLISH_WORDS = (
    *("never", "always", "do not", "don", "make sure", "remember", "avoid", "only", "must", "stop", "rule:"),
    *("from now on", "from here on", "going forward", "at all times", "under no", "limits", "the rest of"),
    "not allowed",
)
"""Every match of ``_ENGLISH`` has one of these, and they are much quicker to look for."""

_PLAINLY_ENGLISH = re.compile(r" (?:the|and|you|that|with) ")
_CLAUSE_START = r"(?:^|[.!?:;,¡]\s*|\b(?:bitte|und|aber|et|mais|y|pero|e|mas|и|но)\s+)"
_ANYWHERE = """
    ab jetzt, ab sofort, von nun an, künftig, niemals, auf keinen fall, keinesfalls, darfst, bitte immer,
    bitte nie, bitte nicht, bitte keine, désormais, dorénavant, à partir de maintenant, ne dois, ne devez,
    a partir de ahora, de ahora en adelante, no debes, a partir de agora, de agora em diante, daqui em diante,
    d'ora in poi, da ora in poi, non devi, vanaf nu, voortaan, od teraz, nie wolno, bundan sonra, asla,
    отныне, впредь, с этого момента, нельзя, ни в коем случае, відтепер, từ giờ, mulai sekarang, jangan,
    من الآن, अब से
"""
_AT_CLAUSE_START = r"""
    nunca, siempre, sempre, jamás, jamais, toujours, nie(?=\ [^.]*en\b), immer, nooit, altijd, nigdy, zawsze,
    никогда, всегда, ніколи, завжди, đừng, luôn, ne\ \w+\ jamais, n['’]\w+\ jamais, ne\ \w+ez?\ pas,
    non\ \w+re, не\ \w+(?:ай|яй|уй)(?:те)?, no\ (?:uses|toques|cambies|modifiques|borres|hagas),
    não\ (?:use|toque|mude|altere|modifique|apague|faça), \w+e\ (?:immer|nie), \w+ez?\ toujours,
    \w+[ae]\ (?:siempre|sempre)
"""
_UNSPACED = """
    从现在, 從現在, 今后, 今後, 以后都, 不要, 不得, 不许, 不准, 禁止, 必须, 必須, 务必, 始终, 一律,
    记住, 記住, これからは, 必ず, 常に, 絶対に, ないで, 앞으로, 항상, 절대, 반드시, 지 마
"""


def _any_of(listed: str) -> str:
    return "|".join(re.split(r",\s+", listed.strip()))


_OTHER_LANGUAGES = re.compile(
    rf"\b(?:{_any_of(_ANYWHERE)})(?!\w)|{_CLAUSE_START}(?:{_any_of(_AT_CLAUSE_START)})\b|{_any_of(_UNSPACED)}",
    re.MULTILINE,
)


def is_rule(text: str) -> bool:
    if len(text) > LONGEST_RULE_CHARACTERS:
        return False
    lower = text.lower()
    if any(map(lower.__contains__, _ENGLISH_WORDS)) and _ENGLISH.search(lower):
        return True
    return not (lower.isascii() and _PLAINLY_ENGLISH.search(lower)) and bool(_OTHER_LANGUAGES.search(lower))
