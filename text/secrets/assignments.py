"""Secrets that are given away by the name that they are assigned to, or by their place in a URL or command.

A value is judged by its first characters, so the work for each name has a bound.
"""

import re
from collections.abc import Iterator

from library_of_context.text.secrets.forms import Secret
from library_of_context.text.secrets.names import KEYWORD, Hint, hint_of
from library_of_context.text.secrets.values import PLACEHOLDER, QUOTE, Syntax, is_code, is_secret

_JUDGED_CHARACTERS = 200
_NAME_CHARACTERS = 60
_NAME_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

_AT_QUOTE = rf"(?=[bruf@]?{QUOTE})"
# With what a tool puts before a line: a path and a number, or a log's source and time.
_NEXT_LINE = (
    r"[\r\n\v]{1,8}+(?:[\"',]{1,2}\n)?"
    r"(?:[^\n\v]{0,80}\dZ |\S{0,80}[-:]\d+[-:])?[^A-Za-z\r\n\v]{0,40}?"
)
# What can stand between a name and its value.
_LINKS = {
    "default": r":[-=](?=[^\s}]{1,200}+\})",
    "typed": rf": ?[A-Za-z&][\w\[\]|.&' ]{{0,40}}= ?{_AT_QUOTE}| string = {_AT_QUOTE}",
    "fallback": rf"\)? ?(?:\|\||\?\?| or |\| ?d(?:efault)? ?\() ?{_AT_QUOTE}",
    "argument": rf",\s{{0,40}}(?:default ?[=:] ?)?{_AT_QUOTE}",
    "block": r" ?\{[^{}]{0,200}?\bdefault {0,20}= ?",
    "pair": rf"(?:,? ?|,?{_NEXT_LINE})(?:{QUOTE})?[Vv]alue(?:{QUOTE})? ?[:=] ?",
    "folded": rf": [|>][-+]?{_NEXT_LINE}(?=[A-Za-z][^\s:]{{0,200}}+(?!:| \S))",
    "assigned": r"[ \t]{0,40}+(?:=>|[:?]?=(?![=~])|:(?!:)(?:\*\*(?= )| &\w{1,40}(?= ))?)[ \t]{0,40}+",
    "element": r">(?=[^<>\s]{1,200}+</)",
    "cell": r" {0,40}+\| {1,40}+",
    "column": r"(?:\t|  )[ \t]{0,40}+(?=[^\s]{1,200}+(?![^\r\n\v]))",
    "space": r"[ \t]{1,40}+",
}
_LINK = rf"(?:{QUOTE}\]?|\*\*)?(?:" + "|".join(f"(?P<{name}>{link})" for name, link in _LINKS.items()) + ")"
_SCHEME = r"(?i:basic|bearer|token|bot|apikey) (?=\S)"
_PHRASE = r"(?:[a-z]{1,20}+ ){2,7}[a-z]{1,20}+(?![^\r\n\v])"
_BARE = rf"(?:[^\s\\\"'`<STOP]++|(?!{QUOTE}(?:[\s,:;)\]}}]|\Z)|</)[\\\"'`<])++"
_DEFAULT_IN_TEMPLATE = r"\$\{[\w.]+(?::[-=]?|-)([^?}][^}]*)\}"
_DEFAULT_IN_CALL = (
    rf"[\w.]{{0,30}}(?:(?i:env|environ\.get|fetch)\({QUOTE}\w+{QUOTE}(?:, ?(?:default=)?|\) or )"
    rf"|\(default=|SecretStr\(|env\.\w+ (?:\|\||\?\?) ){_AT_QUOTE}"
)
_PLACES = (
    # The password of a URL, which may hold an @ of its own.
    r":\\?/\\?/[^\s:/?#\"'<>]{0,200}+:(?!\d{1,5}[/?#,])([^\s\"'<>@]{1,200}+(?:@[^\s\"'<>@:?,;]{1,60}+(?=@)){0,3}+)@",
    r"://(?=[A-Za-z]{0,40}\d)([\w-]{20,200}+)@",
    r":([^\s:\"'@]{1,100}+)@tcp\(",
    r"auth=(?:\w{0,20}Auth)?\([\"'][^\"'\n]{1,100}+[\"'], ?[\"']([^\"'\n]{1,200}+)",
    r"curl [^\n]{0,200}?(?<= )(?:-u ?|--user[ =])\\?[\"']?[^\s:]{1,100}+:([^\s\"'\\]++)",
    r"(?:mysql|mariadb)[a-z]{0,8} (?:[^\n|;&]{0,200}? )?-p\\?[\"']?([^\s\"'\\]++)",
    r"(?:sshpass -p|redis-cli (?:[^\n|;&]{0,200}? )?-a|docker login (?:[^\n|;&]{0,200}? )?-p)"
    r" \\?[\"']?([^\s\"'\\]++)",
    r"IDENTIFIED (?:WITH \w{1,40} )?BY '([^'\n]{1,200}+)'",
)


def find(text: str, name: str = "") -> Iterator[Secret]:
    """``name`` is that of the field whose value is the whole text."""
    if name and "\n" not in text.strip() and (hint := hint_of(name[-_NAME_CHARACTERS:])):
        yield from _judged(text, 0, len(text), name, hint, "literal")
    for place in _PLACES:
        for found in re.finditer(place, text):
            start, end = _default_or_whole(text, *found.span(1))
            if not re.match(rf"{PLACEHOLDER}|(?i:pass(?:word|wd)?|pwd|token)$", text[start:end]):
                yield Secret("password", start, end)
    done = 0
    for keyword in re.finditer(rf"{KEYWORD}[\w.-]{{0,{_NAME_CHARACTERS}}}+", text, re.ASCII):
        if keyword.start() >= done:
            for secret in _after_name(text, keyword):
                done = secret.end
                yield secret


def _after_name(text: str, keyword: re.Match[str]) -> Iterator[Secret]:
    lead = text[max(0, keyword.start() - _NAME_CHARACTERS) : keyword.start()]
    before = lead.rstrip(_NAME_LETTERS)
    name = lead[len(before) :] + keyword[0]
    if not (hint := hint_of(name)) or not (link := re.compile(_LINK).match(text, keyword.end())):
        return
    if not _links(link, before, name):
        return
    start = link.end()
    if call := re.compile(_DEFAULT_IN_CALL).match(text, start):
        start = call.end()
    if link[0] == "=" and name.isupper() and name.endswith(("TOKEN", "PASS", "PWD", "_AUTH")):
        hint = Hint.CERTAIN
    if link.lastgroup in ("cell", "column"):
        hint = min(hint, Hint.LIKELY)
    if opening := re.compile(rf"[bruf@]?(\"\"\"|{QUOTE})").match(text, start):
        # In ``input("Password: ")`` the quote closes a string.
        value = rf"(?![\s,)])(?:[^\n\\\"'`]++|(?!(?<!\\){re.escape(opening[1])})[^\n])++"
        yield from _value(text, opening.end(), value, name, hint, "literal")
        return
    if link[0] == ":" and not name.isupper() and not before.endswith("${"):  # As in "passwd:shell".
        hint = min(hint, Hint.LIKELY)
    stop = _stop_of(link, before, name)
    value = f"(?:{_SCHEME})?{_BARE.replace('STOP', stop or '')}"
    if stop == "" and link[0] == "=" and "PASS" in name:
        value = f"{_PHRASE}|{value}"
    yield from _value(text, start, value, name, hint, "unknown" if stop is None else "setting")


def _links(link: re.Match[str], before: str, name: str) -> bool:
    """Whether this joins a name to its value. A space or a comma does so only in a few places."""
    match link.lastgroup:
        case "space":
            is_sql = name == "PASSWORD" and link.string.startswith("'", link.end())
            is_netrc = name == "password" and re.search(r"\blogin \S+\s+$", before)
            is_flag = name.startswith("--") and not link.string.startswith("-", link.end())
            is_setting = name == "requirepass" or before.endswith(("ENV ", "setenv ", "configure set "))
            return bool(is_sql or is_netrc or is_flag or is_setting)
        case "argument":
            return bool(re.search(rf"(?i:env|get|fetch|define|set\w*|header)\(\s*{QUOTE}$", before))
        case "fallback":
            return link.string[link.end()] != "`"
        case "cell":
            return before.rstrip().endswith("|")
        case "assigned":  # A test runner's verdict, or the middle of a URL or a resource's name.
            is_verdict = link[0].startswith(":") and name == "PASS"
            is_part = link[0] == ":" and re.search(r"(?<!\d)[:/]$", before) and not name.isupper()
            return not (is_verdict or is_part or link[0] == " :")
    return True


def _stop_of(link: re.Match[str], before: str, name: str) -> str | None:
    """The characters besides spaces that end a bare setting. ``None`` if this may be code or prose."""
    if link.lastgroup == "default" or before.endswith("${"):
        return "}"
    if link[0] == "=" and before.endswith(("?", "&", "&amp;")):
        return "&#"
    if link[0] == "=" and before.endswith(";"):
        return ";"
    if link[0] == "=" and (name.isupper() or name.startswith("--")):
        return ""
    if link[0] == "=" and re.compile(r"[\w-]{1,100}+ (?:-|\w{1,40}=)").match(link.string, link.end()):
        return ""
    is_word_before = link.lastgroup == "space" and name.startswith("--")  # As in "the --token flag".
    return "" if link.lastgroup in ("element", "folded", "space") and not is_word_before else None


def _value(text: str, start: int, pattern: str, name: str, hint: Hint, syntax: Syntax) -> Iterator[Secret]:
    extent = re.compile(pattern)
    if not (head := extent.match(text, start, start + _JUDGED_CHARACTERS)):
        return
    for secret in _judged(text, start, head.end(), name, hint, syntax):
        if head.end() == start + _JUDGED_CHARACTERS and (whole := extent.match(text, start)):
            yield secret._replace(end=whole.end())
        else:
            yield secret


def _judged(text: str, start: int, end: int, name: str, hint: Hint, syntax: Syntax) -> Iterator[Secret]:
    if scheme := re.compile(_SCHEME).match(text, start, end):
        start, hint = scheme.end(), Hint.CERTAIN if end - scheme.end() >= 16 else hint
    if (default := _default_or_whole(text, start, end)) != (start, end):
        (start, end), syntax = default, "literal"
    elif syntax != "literal":
        if is_code(text, start, end, name, syntax):
            return
        value = text[start:end]
        end = start + len(value.rstrip(",;\\" if re.search(r"[(\[{]", value) else ",;)]}\\"))
    if is_secret(text[start : min(end, start + _JUDGED_CHARACTERS)], name, hint):
        yield Secret("password" if re.search("(?i)pass|pw", name) else "secret", start, end)


def _default_or_whole(text: str, start: int, end: int) -> tuple[int, int]:
    found = re.compile(_DEFAULT_IN_TEMPLATE).match(text, start, end)
    return found.span(1) if found else (start, end)
