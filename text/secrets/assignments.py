"""Finds secrets by the name that they are assigned to.

Only a value's first characters are examined, so the work for each name is bounded.
"""

import re
from collections.abc import Iterator

from library_of_context.text.english import STOP_WORDS
from library_of_context.text.secrets.forms import Secret
from library_of_context.text.secrets.names import (
    KEYWORD,
    QUALIFIERS,
    Hint,
    hint_of,
    is_strong,
    kind_of,
    words_of,
)
from library_of_context.text.secrets.values import (
    NEARBY_CHARACTERS,
    QUOTE,
    Syntax,
    default_or_whole,
    is_code,
    is_generated,
    is_secret,
)

_JUDGED_CHARACTERS = 200
_NAME_CHARACTERS = 60
_NAME_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

_AT_QUOTE = rf"(?=[bruf@]?{QUOTE})"
# With what a tool puts before a line: a path and a number, or a log's source and time.
_NEXT_LINE = (
    r"[\r\n\v]{1,8}+(?:[\"',]{1,2}\n)?"
    r"(?:[^\n\v]{0,80}\dZ |\S{0,80}[-:]\d+[-:])?[^A-Za-z\r\n\v]{0,40}?"
)
# What code puts around a literal, and the calls whose default is one.
_WRAPPER = (
    rf"(?:[\w.]{{0,30}}(?:(?i:env|environ\.get|fetch)\({QUOTE}\w+{QUOTE}(?:, ?(?:default=)?|\) or )"
    r"|\(default=|SecretStr\(|env\.\w+ (?:\|\||\?\?) )|(?:String::from|new String|\[\]byte|Field)\()"
    + _AT_QUOTE
)
# What can stand between a name and its value.
_LINKS = {
    "default": r":[-=](?=[^\s}]{1,200}+\})",
    "typed": r"(?:: ?[A-Za-z&][\w\[\]|.&'? ]{0,40}| string | As String |\[\w{0,20}\] ?"
    rf"| \{{ get;[\w; ]{{0,20}}\}} )= ?(?={_WRAPPER}|{_AT_QUOTE})",
    "fallback": r"\)? ?(?:\|\|=?|\?[?:]=?| or |\| ?d(?:efault)?(?: ?\(| )"
    rf"|\.(?:unwrap_or|orElse)\(|(?<=\)) \{{) ?{_AT_QUOTE}",
    "pair": rf"(?:,|: \{{)?(?: ?|{_NEXT_LINE})(?:{QUOTE})?"
    rf"(?:android:|Parameter)?[Vv]alue(?:{QUOTE})? ?[:=] ?",
    "keyword": rf",[^()]{{0,100}}?\bdefault ?[=:] ?{_AT_QUOTE}",
    "argument": rf",\s{{0,40}}{_AT_QUOTE}",
    "call": rf"\({_AT_QUOTE}",
    "block": r" ?\{[^{}]{0,200}?\bdefault {0,20}= ?",
    "tag": rf"</(?:key|name)>(?:{_NEXT_LINE})?<(?:string|value)>",
    "folded": rf": [|>][-+]?{_NEXT_LINE}(?=[A-Za-z][^\s:]{{0,200}}+(?!:| \S))",
    "assigned": r"[ \t]{0,40}+(?:=>|<-(?= )|[:?]?=(?![=~])|:(?!:)(?:\*\*(?= )| &\w{1,40}(?= ))?)[ \t]{0,40}+",
    "element": r">(?:<!\[CDATA\[|(?=[^<>\s]{1,200}+</))",
    "cell": r" {0,40}+[|│] {1,40}+",
    "column": r"(?:\t|  )[ \t]{0,40}+(?=[^\s]{1,200}+(?![^\r\n\v]))",
    "space": r"[ \t]{1,40}+",
}
_LINK = rf"(?:{QUOTE}\]?|\*\*)?(?:" + "|".join(f"(?P<{name}>{link})" for name, link in _LINKS.items()) + ")"
_SETTERS = r"(?:ENV|[Ss]et[Ee]nv|setx|set -[a-zU]{1,3}|config(?:ure)? set|fastcgi_param) $"
_NAMING_CALLS = (
    r"(?:(?i:env|get|fetch|define|set\w*|header|put|property|default|config)|\.Add|env\.str|flag\.String)"
)
_SCHEME = r"(?i:basic|bearer|token|bot|apikey) (?=\S)"
_PHRASE = r"(?:[a-z]{1,20}+ ){2,7}[a-z]{1,20}+(?![^\r\n\v])"
_BARE = rf"(?:[^\s\\\"'`<STOP]++|(?!{QUOTE}(?:[\s,:;)\]}}]|/?>(?!\w)|\Z)|</)[\\\"'`<])++"
_WORD = r"(?<![^\s\"'`>\[(,|])[A-Za-z0-9][\w+/~.!@#%*-]{8,200}+=*+(?![^\s\"'`<\]),;\\|])"
_REACH_CHARACTERS = 80


def find(text: str, name: str = "") -> Iterator[Secret]:
    """``name`` is that of the field whose value is the whole text."""
    if name and "\n" not in text.strip() and (hint := hint_of(name[-_NAME_CHARACTERS:])):
        yield from _judged(text, 0, len(text), name, hint, "literal")
    done = 0
    for keyword in re.finditer(rf"{KEYWORD}[\w.-]{{0,{_NAME_CHARACTERS}}}+", text, re.ASCII):
        if keyword.start() < done:
            continue
        lead = text[max(0, keyword.start() - _NAME_CHARACTERS) : keyword.start()]
        before = lead.rstrip(_NAME_LETTERS)
        name = lead[len(before) :] + keyword[0]
        if hint := _hint_after(before, name):
            end = keyword.end()
            secret = next(_after_name(text, end, before, name, hint), None)
            if not secret and is_strong(name, hint):
                secret = _near(text, end, name)
            if secret:
                done = secret.end
                yield secret


def _hint_after(before: str, name: str) -> Hint:
    """The words before a plain word can change its meaning, as in "API key" and "boarding pass"."""
    word = name.lower()
    if word in ("pass", "pw", "pwd") and re.search(r"(?i)\b(?:user(?:name| id)?|uid)\W{0,3}[:=]", before):
        return Hint.CERTAIN
    if before.endswith(("?", "&", "&amp;")):
        return Hint.LIKELY if word.endswith(("sig", "signature")) or word == "key" else hint_of(name)
    if word.isalpha() and (previous := re.search(r"\b([A-Za-z]{2,20}) $", before)):
        if word in ("key", "token") and previous[1].lower() in QUALIFIERS:
            return Hint.LIKELY
        if name in ("pass", "authorization", "secret") and previous[1].lower() not in QUALIFIERS:
            return Hint(hint_of(name) - previous[1].istitle())
    return hint_of(name)


def answers(text: str, asked: str) -> Iterator[Secret]:
    """The generated words that fill a line of a short answer to a command such as ``echo $API_KEY``."""
    if len(text) > NEARBY_CHARACTERS:
        return
    for word in re.finditer(r"(?m)^(?:stdout: )?([\w+/~.!@#%*=-]{10,})\r?$", text):
        if is_generated(word[1]):
            names = re.findall(r"\w+", asked[:NEARBY_CHARACTERS])
            if name := next((name for name in names if is_strong(name, hint_of(name))), None):
                yield Secret(kind_of(name), *word.span(1))


def _near(text: str, start: int, name: str) -> Secret | None:
    """A generated word soon after a secret's name, whatever joins them, unless it has a name of its own."""
    for word in re.compile(_WORD).finditer(text, start, start + _REACH_CHARACTERS + _JUDGED_CHARACTERS):
        gap = text[start : word.start()]
        if len(gap) > _REACH_CHARACTERS or "[redacted" in gap:
            break
        own = re.search(rf"(\w+)(?:{QUOTE})? ?[:=] ?(?:{QUOTE})?$|<\w+>$|(?<= )[a-z]+ $", gap)
        is_other = own and not re.search("(?i)value|default|string|^(?:is|was|to|now)\\b", own[0])
        if (
            not is_other
            and is_generated(word[0])
            and not re.match(r"sha\d+-|AAAA|[a-z]+_|.*\.[a-z]{2,4}$", word[0])
        ):
            return Secret(kind_of(name), word.start(), word.start() + len(word[0].rstrip(".")))
    return None


def _after_name(text: str, end: int, before: str, name: str, hint: Hint) -> Iterator[Secret]:
    if not (link := re.compile(_LINK).match(text, end)):
        return
    if not (hint := min(hint, _trust_in(link, before, name))):
        return
    start = link.end()
    if call := re.compile(_WRAPPER).match(text, start):
        start = call.end()
    if link[0] == "=" and name.isupper() and name.endswith(("TOKEN", "PASS", "PWD", "_AUTH")):
        hint = Hint.CERTAIN
    if opening := re.compile(rf"[bruf@]?(\"\"\"|{QUOTE})").match(text, start):
        # In ``input("Password: ")`` the quote closes a string.
        value = rf"(?![\s,)])(?:[^\n\\\"'`]++|(?!(?<!\\){re.escape(opening[1])})[^\n])++"
        yield from _value(text, opening.end(), value, name, hint, "literal")
        return
    if link[0] == ":" and not name.isupper() and not before.endswith("${"):  # As in "passwd:shell".
        hint = min(hint, Hint.LIKELY)
    phrase = re.compile(_PHRASE).match(text, start) if "PASS" in name else None
    if phrase and (link[0] == "=" or (link[0] == ": " and STOP_WORDS.isdisjoint(phrase[0].split()))):
        yield from _judged(text, start, phrase.end(), name, hint, "literal")
        return
    stop = _stop_of(link, before, name)
    value = f"(?:{_SCHEME})?{_BARE.replace('STOP', stop or '')}"
    yield from _value(text, start, value, name, hint, "unknown" if stop is None else "setting")


def _trust_in(link: re.Match[str], before: str, name: str) -> Hint:
    """The most that a name can say of what follows this link. A space or a comma joins much else."""
    after = link.string[link.end() : link.end() + _JUDGED_CHARACTERS]
    joins: object = True
    match link.lastgroup:
        case "space":
            is_quoted = re.match(rf"{QUOTE}(?:{_SCHEME})?[^\s\"'`]+{QUOTE}", after) and after[0] != "`"
            is_variable = len(words_of(name)) > 1 or re.search(r"(?i)(?:[ {]:|with |encrypted )$", before)
            is_netrc = name == "password" and re.search(r"\blogin \S+\s+$", before)
            is_flag = re.match(r"--|-[A-Z]|-(?:store|key)pass", name) and not after.startswith("-")
            is_set = name == "requirepass" or re.search(_SETTERS, before)
            if (
                (is_quoted and (is_variable or name.isupper() or name == "Authorization"))
                or is_netrc
                or is_flag
                or is_set
            ):
                return Hint.CERTAIN
            # A directive in a server's configuration.
            last = re.match(r"([^\s;]+);?(?![^\r\n\v])", after)
            return Hint.LIKELY if last and is_generated(last[1]) else Hint.NONE
        case "argument":
            is_flag = name.startswith("--") and not re.match(rf"{QUOTE}-", after) and before[-2:-1] != "("
            joins = is_flag or re.search(rf"{_NAMING_CALLS}\(\s*{QUOTE}$", before)
        case "keyword":
            joins = re.search(rf"\(\s*{QUOTE}$", before)
        case "call":
            joins = re.search(r"(?:^|\.)(?:set|with)[A-Z_]|\.password$", name)
        case "fallback":
            joins = not after.startswith("`")
        case "cell":
            return Hint.LIKELY if before.rstrip().endswith(("|", "│")) else Hint.NONE
        case "column":
            return Hint.LIKELY
        case "assigned":  # A test runner's verdict, or the middle of a URL or a resource's name.
            is_verdict = link[0].startswith(":") and name == "PASS"
            is_part = link[0] == ":" and re.search(r"(?<!\d)[:/]$|\barn:\S*$", before) and not name.isupper()
            joins = not (is_verdict or is_part or link[0] == " :")
    return Hint.CERTAIN if joins else Hint.NONE


def _stop_of(link: re.Match[str], before: str, name: str) -> str | None:
    """The characters besides spaces that end a bare setting. ``None`` if this may be code or prose."""
    if link.lastgroup == "default" or before.endswith("${"):
        return "}"
    if link[0] == "=":
        # One of several settings: the mark between them stands before this one, or before the next.
        following = re.compile(r"[^\s&;,]{1,100}+([&;]|,(?=\w+\.))[ ]?[A-Za-z][\w. ]{2,40}=")
        mark = found[1] if (found := following.match(link.string, link.end())) else ""
        if before.endswith(("?", "&", "&amp;")):
            return r"&#\]"
        if re.search("; ?$", before):
            return ";"
        if name.isupper() or name.startswith("--"):
            return ""
        if mark or re.compile(r"[\w-]{1,100}+ (?:-|\w{1,40}=)").match(link.string, link.end()):
            return mark
    if link.lastgroup == "space":  # A flag may be a word of a sentence, as in "the --token flag".
        return None if re.match("--|-[A-Z]", name) else ";"
    if link.lastgroup in ("element", "tag", "folded"):
        return r"\]" if "CDATA" in link[0] else ""
    return None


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
    if (default := default_or_whole(text, start, end)) != (start, end):
        (start, end), syntax = default, "literal"
    elif syntax != "literal":
        if is_code(text, start, end, name, syntax):
            return
        value = text[start:end]
        end = start + len(value.rstrip(",;\\" if re.search(r"[(\[{]", value) else ",;)]}\\"))
    if is_secret(text[start : min(end, start + _JUDGED_CHARACTERS)], name, hint):
        yield Secret(kind_of(name), start, end)
