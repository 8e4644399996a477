"""Whether a value is a secret, or else code, prose or a placeholder."""

import re
from typing import Literal, TypeAlias

from library_of_context.text.secrets.names import Hint, names_a_secret, words_of

Syntax: TypeAlias = Literal["literal", "setting", "unknown"]
"""A value is in quotes, or bare where no program could stand, or bare where it may be a program's code."""

_NEARBY_CHARACTERS = 1_000
QUOTE = r"""\\{0,7}+["'`]"""
PLACEHOLDER = (
    r"\[redacted|\$[{(]|\$(?:[A-Z_][A-Z_0-9]*|[a-z_]+|\d)(?![\w$])|\$env:|#?\{[{%]|#?\{[\w.\[\]'\"()!:]*\}"
    r"|%[({]|%[sr]\b|%\w+%|<[^>]*>$|<%|\[[A-Za-z_ ]*\]+$|#[0-9a-fA-F]{6}$|__\w+__$"
    r"|![A-Za-z]+$|[\W_]*$|(?:\w{1,8}[-_])?(?:[xX*]{3,}|\.\.\.|…)$"
    r"|(?i:your|<your|insert|replace)[-_ ]|(?:~|\.{0,2})/[a-z_.-]+(?:/[\w./${}-]*)?$|[A-Z]:\\|\w+://"
)
_COMMON_WORDS = (
    r"(?i)none|null|nil|true|false|yes|no|on|off|undefined|required|optional|empty|unset|hidden|redacted|"
    r"str|string|bytes|int|integer|bool|boolean|text|any|object|unknown|default|value|write|read|inherit"
)


def is_code(text: str, start: int, end: int, name: str, syntax: Syntax) -> bool:
    """Whether a bare value is an expression, a variable, a type or the first word of a sentence."""
    value = text[start:end]
    if re.match(r"[-&*!@~:]*[\w.:>?-]*[(\[{<]", value):
        is_call = re.match(r"\w*[._]|[a-z]+\(|\w*[(\[](?:[\"']|$)", value)
        return syntax != "setting" or bool(is_call) or not _is_mixed(value)
    word = value.rstrip(",;:.)]}")
    if syntax == "setting":
        return word != value and word.replace(".", "_").isidentifier() and not _is_mixed(word)
    if re.fullmatch(r"[\w.]*[a-z\d](?:Private|Secret|Public)Key", word):
        return True
    if _is_random(word) and not re.match(r"[a-z_]+[._][a-z_]{3}", word):
        return False
    rest = text[end : end + 40]
    ends_line = word == value and bool(re.match(rf"[ \t]*(?:[\r\n\v]|\Z)| +#|{QUOTE}", rest))
    if not re.fullmatch(r"[&*@]?[^\W\d]\w*(?:(?:\??\.|->|::)[^\W\d]\w*)*", word):
        return not (ends_line or _is_mixed(word)) or bool(re.search(r"[,=|]|^\W*$|^[-+:]", word))
    is_assigned = text[max(0, start - 2) : start] == "= "
    is_named_elsewhere = text.count(word, max(0, start - _NEARBY_CHARACTERS), end + _NEARBY_CHARACTERS) > 1
    is_setting = ends_line and not is_assigned and (name.isupper() or not ("." in word or is_named_elsewhere))
    if re.search(r"[._>:]", word) and not is_setting:
        return not (_is_mixed(word) and word[-1].isdigit() and ends_line and not is_assigned)
    if _is_mixed(word):
        return is_named_elsewhere and (is_assigned or word != value)
    is_type = not word.islower() and (is_named_elsewhere or names_a_secret(word))
    return not ends_line or is_type or (is_assigned and is_named_elsewhere)


def is_secret(value: str, name: str, hint: Hint) -> bool:
    if len(value) < 3 or re.match(PLACEHOLDER, value) or re.fullmatch(_COMMON_WORDS, value):
        return False
    if hint == Hint.WEAK:
        is_id = re.fullmatch(r"[0-9a-f-]+", value) and not name.isupper()
        return (
            len(value) >= 16 and _is_random(value) and not is_id and bool(re.fullmatch(r"[\w+/=-]+", value))
        )
    if " " in value:
        if "cookie" in name.lower():
            return "=" in value and _is_mixed(value)
        is_sentence = names_a_secret(value) or re.search(r"^[A-Z][a-z]* [a-z]|[.:?,]$|[{(%+]|^\W", value)
        return hint == Hint.CERTAIN and ("pass" in name.lower() or name.isupper()) and not is_sentence
    if hint == Hint.LIKELY:
        is_mixed = len(value) >= 7 and value.isascii() and _is_mixed(value)
        return is_mixed or _is_random(value) or bool(re.fullmatch("[a-z]{20,}", value))
    if value.isdigit():
        return len(value) >= (4 if "pass" in name.lower() else 8)
    # A constant that holds a name, as in PASSWORD = "password" or API_KEY = "X-Api-Key".
    is_name = re.fullmatch(r"[A-Za-z_.:-]+", value) and names_a_secret(value)
    return not (is_name and (value.isupper() or set(words_of(value)) - {"x"} <= set(words_of(name))))


def _is_mixed(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def _is_random(value: str) -> bool:
    """Whether it changes between digits, capitals and small letters more often than a name does."""
    if len(value) >= 8 and len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", value)) >= 3:
        return True
    return len(value) >= 16 and len(re.findall("[a-z][A-Z]", value)) >= len(value) / 5
