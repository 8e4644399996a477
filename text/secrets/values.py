"""Whether a value is a secret, or a placeholder, code or an ordinary word."""

import re
from typing import Literal, TypeAlias

from library_of_context.text.secrets.names import Hint, kind_of, names_a_secret, words_of

Syntax: TypeAlias = Literal["literal", "setting", "unknown"]
"""How a value is written: quoted, unquoted in a setting, or unquoted where it may be code."""

NEARBY_CHARACTERS = 1_000
QUOTE = r"""\\{0,7}+["'`]"""
PLACEHOLDER = (
    r"\[redacted|\$[{(]|\$(?:[A-Z_][A-Z_0-9]*|[a-z_]+|\d)(?![\w$])|\$env:|#?\{[{%]|#?\{[\w.\[\]'\"()!:]*\}"
    r"|%[({]|%[sr]\b|%\w+%|<[^>]*>(?::<[^>]*>)?$|<%|\[[A-Za-z_ ]*\]+$|#[0-9a-fA-F]{6}$|__\w+__$"
    r"|![A-Za-z]+$|[\W_]*$|(?:\w{1,8}[-_])?(?:[xX*]{3,}|\.\.\.|…)$"
    r"|(?i:(?:\w{1,8}-|<)?your|insert|replace)[-_ ]|(?:~|\.{0,2})/[a-z_.-]+(?:/[\w./${}-]*)?$|[A-Z]:\\|\w+://"
    r"|[\w./-]+\.(?:pem|key|json|txt|p12)$|arn:aws|projects/[\w-]+/secrets/|[~^]?\d+\.\d+\.\d+(?:-[\w.]+)?$"
    r"|0x[0-9a-fA-F]{1,16}U?L?$|\$[A-Za-z]*(?:Password|Secret|Token|Key)$|\*[a-z]+[_-][a-z_-]+$"
    r"|\{[a-z_][\w.]+\("
)
_COMMON_WORDS = (
    r"(?i)none|null|nil|true|false|yes|no|on|off|undefined|required|optional|empty|unset|hidden|redacted|"
    r"str|string|bytes|int|integer|bool|boolean|text|any|object|unknown|default|value|write|read|inherit|"
    r"buffer|u?int\d+|varchar\d?|hash|hashed|plaintext|passwor[dt]"
)
_WORDS = r"(?:[a-z]++\d{0,2}[._:/-])+(?:[a-z]+|v\d+)"
"""As in ``orders.v1.created``."""
_DEFAULT_IN_TEMPLATE = r"\$\{[\w.]+(?::[-=]?|-)([^?}][^}]*)\}"


def is_code(text: str, start: int, end: int, name: str, syntax: Syntax) -> bool:
    """Whether a bare value is an expression, a variable, a type or the first word of a sentence."""
    value = text[start:end]
    if re.match(r"[-&*!@~:]*[\w.:>?-]*[(\[{<]", value):
        is_call = re.match(r"\w*[._]|[a-z]+\(|\w*[(\[](?:[\"']|$)", value)
        return syntax != "setting" or bool(is_call) or not is_mixed(value)
    word = value.rstrip(",;:.)]}")
    if syntax == "setting":
        return word != value and word.replace(".", "_").isidentifier() and not is_mixed(word)
    if re.fullmatch(r"(?:[A-Z]|\w+\.)[\w.]*[a-z\d](?:Private|Secret|Public)Key", word):
        return True
    if _is_random(word) and not re.match(r"[a-z_]+[._][a-z_]{3}", word):
        return False
    rest = text[end : end + 40]
    ends_line = word == value and bool(re.match(rf"[ \t]*(?:[\r\n\v]|\Z)| +[#;]|{QUOTE}", rest))
    if not re.fullmatch(r"[&*@]?[^\W\d]\w*(?:(?:\??\.|->|::)[^\W\d]\w*)*", word):
        return not (ends_line or is_mixed(word)) or bool(re.search(r"[,|]|=[^=]|^\W*$|^[-+:]", word))
    is_assigned = text[max(0, start - 2) : start] == "= "
    is_named_elsewhere = text.count(word, max(0, start - NEARBY_CHARACTERS), end + NEARBY_CHARACTERS) > 1
    is_setting = ends_line and not is_assigned and (name.isupper() or not ("." in word or is_named_elsewhere))
    if re.search(r"[._>:]", word) and not is_setting:
        # As in an INI file. A variable would be named nearby, or be named for what it holds.
        is_alone = ends_line and not is_named_elsewhere and "." not in name
        if is_alone and re.fullmatch(r"[a-z\d]+(?:_[a-z\d]+){2,}", word):
            return words_of(word)[-1:] == words_of(name)[-1:]
        return not (is_mixed(word) and word[-1].isdigit() and ends_line and not is_assigned)
    if is_mixed(word):
        return is_named_elsewhere and (is_assigned or word != value)
    is_phrase = word[0].islower() and len(words_of(word)) > 2 and not is_assigned
    is_type = not word.islower() and (is_named_elsewhere or (names_a_secret(word) and not is_phrase))
    return not ends_line or is_type or (is_assigned and is_named_elsewhere)


def is_secret(value: str, name: str, hint: Hint) -> bool:
    if len(value) < 3 or re.match(PLACEHOLDER, value) or re.fullmatch(_COMMON_WORDS, value):
        return False
    if hint == Hint.WEAK and " " not in value:
        is_id = re.fullmatch(r"[0-9a-f-]+", value) and not name.isupper()
        return (
            len(value) >= 16 and _is_random(value) and not is_id and bool(re.fullmatch(r"[\w+/=,-]+", value))
        )
    if " " in value:
        if len(value) > 12 * (1 + value.count(" ")) and is_generated(value):
            return True
        if "cookie" in name.lower():
            return "=" in value and is_mixed(value)
        is_sentence = names_a_secret(value) or re.search(r"^[A-Z][a-z]* [a-z]|[.:?,]$|[{(%+]|^\W", value)
        return hint == Hint.CERTAIN and ("pass" in name.lower() or name.isupper()) and not is_sentence
    if hint == Hint.LIKELY:
        if kind_of(name) != "password" and re.fullmatch(_WORDS, value):
            return False
        is_long_mix = len(value) >= 7 and value.isascii() and is_mixed(value)
        return is_long_mix or _is_random(value) or bool(re.fullmatch("[a-z]{20,}", value))
    if value.isdigit():
        return len(value) >= (4 if "pass" in name.lower() else 8)
    # A constant that holds a name, as in PASSWORD = "password" or API_KEY = "X-Api-Key".
    is_name = re.fullmatch(r"[A-Za-z_.:-]+", value) and names_a_secret(value)
    return not (is_name and (value.isupper() or set(words_of(value)) - {"x"} <= set(words_of(name))))


def is_mixed(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search("[A-Za-z]", value))


def _is_random(value: str) -> bool:
    """Whether it changes between digits, capitals and small letters more often than a name does."""
    if len(value) >= 8 and len(re.findall(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])", value)) >= 3:
        return True
    is_camel_case = re.fullmatch("[a-z]*+(?:[A-Z][a-z]{2,}+)+", value)
    return len(value) >= 16 and not is_camel_case and len(re.findall("[a-z][A-Z]", value)) >= len(value) / 5


def is_generated(value: str) -> bool:
    """Whether it has digits and both cases, in runs too short for a name such as ``Pbkdf2Sha256``."""
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", value)
    has_all = all(re.search(kind, value) for kind in (r"[A-Za-z]\d+[A-Za-z]", "[a-z]", "[A-Z]"))
    unspeakable = sum(bool(re.fullmatch(r"(?i)[a-z]|[^\daeiou]+", run)) for run in runs)
    return has_all and unspeakable >= 3 and sum(map(len, runs)) < 2.7 * len(runs)


def default_or_whole(text: str, start: int, end: int) -> tuple[int, int]:
    found = re.compile(_DEFAULT_IN_TEMPLATE).match(text, start, end)
    return found.span(1) if found else (start, end)
