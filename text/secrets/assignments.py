"""Finds secrets by the name that they are assigned to, or by their place in a URL or a command.

Only a value's first characters are examined, so the work for each name is bounded.
"""

import functools
import re
from collections.abc import Iterator
from enum import IntEnum
from typing import Literal, TypeAlias

from library_of_context.text.english import STOP_WORDS
from library_of_context.text.secrets.forms import Secret

KEYWORD = r"(?=[ACKPSTackpst])(?i:pass|pw|secret|token|key|auth|cred|cookie|salt|sig|psk|pat\b)"
"""Every name that matters contains one of these. The test of the first letter makes a search faster."""


Syntax: TypeAlias = Literal["literal", "setting", "unknown"]
"""How a value is written: quoted, unquoted in a setting, or unquoted where it may be code."""

_NEARBY_CHARACTERS = 1_000
QUOTE = r"""\\{0,7}+["'`]"""
PLACEHOLDER = (
    r"\[redacted|\$[{(]|\$(?:[A-Z_][A-Z_0-9]*|[a-z_]+|\d)(?![\w$])|\$env:|#?\{[{%]|#?\{[\w.\[\]'\"()!:]*\}"
    r"|%[({]|%[sr]\b|%\w+%|<[^>]*>$|<%|\[[A-Za-z_ ]*\]+$|#[0-9a-fA-F]{6}$|__\w+__$"
    r"|![A-Za-z]+$|[\W_]*$|(?:\w{1,8}[-_])?(?:[xX*]{3,}|\.\.\.|…)$"
    r"|(?i:(?:\w{1,8}-|<)?your|insert|replace)[-_ ]|(?:~|\.{0,2})/[a-z_.-]+(?:/[\w./${}-]*)?$|[A-Z]:\\|\w+://"
    r"|[\w./-]+\.(?:pem|key|json|txt|p12)$|arn:aws|projects/[\w-]+/secrets/|[~^]?\d+\.\d+\.\d+(?:-[\w.]+)?$"
    r"|0x[0-9a-fA-F]{1,8}U?L?$|\$[A-Za-z]*(?:Password|Secret|Token|Key)$|\*[a-z]+[_-][a-z_-]+$"
)
_COMMON_WORDS = (
    r"(?i)none|null|nil|true|false|yes|no|on|off|undefined|required|optional|empty|unset|hidden|redacted|"
    r"str|string|bytes|int|integer|bool|boolean|text|any|object|unknown|default|value|write|read|inherit|"
    r"buffer|u?int\d+|varchar\d?|hash|hashed|plaintext|passwor[dt]"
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
_BARE = rf"(?:[^\s\\\"'`<STOP]++|(?!{QUOTE}(?:[\s,:;)\]}}]|\Z)|</)[\\\"'`<])++"
_DEFAULT_IN_TEMPLATE = r"\$\{[\w.]+(?::[-=]?|-)([^?}][^}]*)\}"
_LATER = r"(?:(?:[^\n\v|;&]|(?<=\\)[\n\v]{1,8}+){0,400}? )?"
"""The arguments of a command before the one that matters, which may be on a continued line."""
_ARGUMENT = r"\\{0,7}+[\"']?([^\s\"'\\]++)"
_PLACES = (
    # The password of a URL, which may hold an @ of its own.
    r":\\?/\\?/[^\s:/?#\"'<>]{0,200}+:(?!\d{1,5}[/?#,])([^\s\"'<>@]{1,200}+(?:@[^\s\"'<>@:?,;]{1,60}+(?=@)){0,3}+)@",
    r"://(?=[A-Za-z]{0,40}\d)([\w-]{20,200}+)@",
    r":([^\s:\"'@]{1,100}+)@tcp\(",
    r"(?:oracle:thin:|sqlplus )\w{1,60}+/([^\s\"'@]{1,100}+)@",
    r":5432:[\w*-]{1,60}+:[\w*-]{1,60}+:([^\s\"'\\]++)",  # A line of .pgpass.
    # A user and a password as a call's last arguments.
    r"(?:auth=|Auth|login|getConnection|Credentials?)\((?:[^\s,()]{1,200}+, ?)?"
    rf"{QUOTE}[\w@.-]{{1,100}}+{QUOTE}, ?{QUOTE}([^\"'\n\\]{{1,200}}+){QUOTE}\)",
    rf"curl {_LATER}(?:-u ?|--user[ =])[^\s:]{{1,100}}+:([^\s\"'\\]++)",
    rf"(?:mysql|mariadb)[a-z]{{0,8}} {_LATER}-p{_ARGUMENT}",
    rf"(?:sshpass -p|redis-cli {_LATER}-a|sqlcmd {_LATER}-P|ConvertTo-SecureString"
    rf"|(?:(?:docker|podman|az|oc|registry) login|mongo(?:sh|dump|restore)?) {_LATER}-p) (?!-){_ARGUMENT}",
    rf"echo (?:-n )?(?:\S{{1,40}}?:)?{_ARGUMENT}\S{{0,8}} ?\| ?"
    rf"(?:(?:sudo )?chpasswd|{_LATER}--password-stdin)",
    r"(?:IDENTIFIED (?:WITH \w{1,40} )?BY|identified (?:with \w{1,40} )?by) '([^'\n]{1,200}+)'",
)
_WORD = r"(?<![^\s\"'`>\[(,|])[A-Za-z0-9][\w+/~.!@#%*-]{8,200}+=*+(?![^\s\"'`<\]),;\\|])"
_REACH_CHARACTERS = 80


class Hint(IntEnum):
    NONE = 0
    WEAK = 1
    """As in ``key``: only a long random value is a secret."""
    LIKELY = 2
    """As in ``token``: a value that mixes letters and digits is a secret, and a word is not."""
    CERTAIN = 3
    """As in ``password``: any literal value is a secret."""


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_CERTAIN_ENDINGS = (
    "password",
    "passwort",
    "passwd",
    "passphrase",
    "requirepass",
    "secret",
    "apikey",
    "secretkey",
    "authtoken",
)
_LIKELY = _set(
    "token pass pw pwd auth authorization credential credentials creds cookie passwords secrets psk"
)
_QUALIFIED = ("key", "token", "pass", "pw", "pwd")
_WEAK = _set("key keys tokens pat salt sig signature")
_QUALIFIERS = _set(
    "access account admin api app auth bearer bot client db deploy encryption jwt licence license master "
    "mysql oauth private redis refresh root secret service session shared signing smtp subscription webhook"
)
"""Before ``key``, ``token`` or ``pass``, these words make a secret certain."""
_LOGINS = _QUALIFIERS | _set("become bind ftp key keystore ldap mail postgres proxy ssh store sudo wifi")
"""These do so before ``pass``."""
_VARIANTS = _set("base base64 b64 hex value prod production dev staging test live old new default admin root")
"""These can follow a secret's name, as in ``SECRET_KEY_BASE``."""
_ABOUT = _set(
    "algorithm alg arn class cmd command count digest dir endpoint env error expiry field file filename "
    "fingerprint format hash header id ids label len length message method mode name names path pattern "
    "policy prefix prompt provider re ref regex sha size suffix type types uri url user username var version "
    "backend const encryption hasher timeout ttl"
)
"""A name with one of these endings describes a secret, and does not hold one."""
_PUBLIC = _set(
    "cache continuation cursor foreign idempotency next object page pagination partition primary pub public "
    "publishable sort"
)
_VERBS = _set("has is use show hide toggle forgot invalid wrong existing")
"""A name that starts with one of these is a flag, a label or a reference."""


def words_of(name: str) -> list[str]:
    return [
        word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name.replace("OAuth", "Oauth"))
    ]


@functools.lru_cache(maxsize=1_024)
def hint_of(name: str) -> Hint:
    words = words_of(name.rpartition(".")[2] if name.startswith(("self.", "this.")) else name)
    while len(words) > 1 and words[-1] in (*_VARIANTS, "b"):
        words.pop()
    if not words or words[-1] in _ABOUT or words[0] in _VERBS or words[:2] == ["set", "show"]:
        return Hint.NONE
    if joined := re.fullmatch(f"(.+)({'|'.join(_QUALIFIED)}|auth)", words[-1]):  # As in "DBPASS".
        words[-1:] = joined.groups() if joined[1] in _LOGINS else [joined[0]]
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    if last.endswith(_CERTAIN_ENDINGS):
        return Hint.CERTAIN
    if last in _QUALIFIED and before in (_LOGINS if last.startswith("p") else _QUALIFIERS):
        return Hint.CERTAIN
    if name.isupper() and words[1:2] == ["password"] and words[0] in _LOGINS and len(words) == 3:
        return Hint.CERTAIN
    if not _PUBLIC.isdisjoint(words):
        return Hint.NONE
    if last in _LIKELY or last.endswith("token") or (last == "key" and before and name.isupper()):
        return Hint.LIKELY
    if any(word.endswith(_CERTAIN_ENDINGS) for word in words):
        return Hint.LIKELY
    return Hint.WEAK if last in _WEAK or {"key", "token"}.intersection(words) else Hint.NONE


def names_a_secret(text: str) -> bool:
    """Whether the text has a word such as ``password``, as a label or another variable's name does."""
    return any(word in _LIKELY or word in _WEAK or word in _CERTAIN_ENDINGS for word in words_of(text))


def is_code(text: str, start: int, end: int, name: str, syntax: Syntax) -> bool:
    """Whether a bare value is an expression, a variable, a type or the first word of a sentence."""
    value = text[start:end]
    if re.match(r"[-&*!@~:]*[\w.:>?-]*[(\[{<]", value):
        is_call = re.match(r"\w*[._]|[a-z]+\(|\w*[(\[](?:[\"']|$)", value)
        return syntax != "setting" or bool(is_call) or not _is_mixed(value)
    word = value.rstrip(",;:.)]}")
    if syntax == "setting":
        return word != value and word.replace(".", "_").isidentifier() and not _is_mixed(word)
    if re.fullmatch(r"(?:[A-Z]|\w+\.)[\w.]*[a-z\d](?:Private|Secret|Public)Key", word):
        return True
    if _is_random(word) and not re.match(r"[a-z_]+[._][a-z_]{3}", word):
        return False
    rest = text[end : end + 40]
    ends_line = word == value and bool(re.match(rf"[ \t]*(?:[\r\n\v]|\Z)| +[#;]|{QUOTE}", rest))
    if not re.fullmatch(r"[&*@]?[^\W\d]\w*(?:(?:\??\.|->|::)[^\W\d]\w*)*", word):
        return not (ends_line or _is_mixed(word)) or bool(re.search(r"[,|]|=[^=]|^\W*$|^[-+:]", word))
    is_assigned = text[max(0, start - 2) : start] == "= "
    is_named_elsewhere = text.count(word, max(0, start - _NEARBY_CHARACTERS), end + _NEARBY_CHARACTERS) > 1
    is_setting = ends_line and not is_assigned and (name.isupper() or not ("." in word or is_named_elsewhere))
    if re.search(r"[._>:]", word) and not is_setting:
        # As in an INI file. A variable would be named nearby, or be named for what it holds.
        is_alone = ends_line and not is_named_elsewhere and "." not in name
        if is_alone and re.fullmatch(r"[a-z\d]+(?:_[a-z\d]+){2,}", word):
            return words_of(word)[-1:] == words_of(name)[-1:]
        return not (_is_mixed(word) and word[-1].isdigit() and ends_line and not is_assigned)
    if _is_mixed(word):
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
        if len(value) > 12 * (1 + value.count(" ")) and _is_generated(value):
            return True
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


def _is_generated(value: str) -> bool:
    """Whether it has digits and both cases, in runs too short for a name such as ``Pbkdf2Sha256``."""
    runs = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", value)
    has_all = all(re.search(kind, value) for kind in (r"[A-Za-z]\d+[A-Za-z]", "[a-z]", "[A-Z]"))
    unspeakable = sum(bool(re.fullmatch(r"(?i)[a-z]|[^\daeiou]+", run)) for run in runs)
    return has_all and unspeakable >= 3 and sum(map(len, runs)) < 2.7 * len(runs)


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
        if keyword.start() < done:
            continue
        lead = text[max(0, keyword.start() - _NAME_CHARACTERS) : keyword.start()]
        before = lead.rstrip(_NAME_LETTERS)
        name = lead[len(before) :] + keyword[0]
        if hint := _hint_after(before, name):
            end = keyword.end()
            secret = next(_after_name(text, end, before, name, hint), None)
            if not secret and _is_strong(name, hint):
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
        if word in ("key", "token") and previous[1].lower() in _QUALIFIERS:
            return Hint.LIKELY
        if name in ("pass", "authorization", "secret") and previous[1].lower() not in _QUALIFIERS:
            return Hint(hint_of(name) - previous[1].istitle())
    return hint_of(name)


def _is_strong(name: str, hint: Hint) -> bool:
    return hint == Hint.CERTAIN or bool(re.search("(?i)token$|api_?keys$", name))


def answers(text: str, asked: str) -> Iterator[Secret]:
    """The generated words that fill a line of a short answer to a command such as ``echo $API_KEY``."""
    if len(text) > _NEARBY_CHARACTERS:
        return
    for word in re.finditer(r"(?m)^(?:stdout: )?([\w+/~.!@#%*=-]{10,})\r?$", text):
        if _is_generated(word[1]):
            names = re.findall(r"\w+", asked[:_NEARBY_CHARACTERS])
            if name := next((name for name in names if _is_strong(name, hint_of(name))), None):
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
            and _is_generated(word[0])
            and not re.match(r"sha\d+-|AAAA|[a-z]+_|.*\.[a-z]{2,4}$", word[0])
        ):
            return Secret(kind_of(name), word.start(), word.start() + len(word[0].rstrip(".")))
    return None


def kind_of(name: str) -> str:
    return "password" if re.search("(?i)pass|pw", name) else "secret"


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
            return Hint.LIKELY if last and _is_generated(last[1]) else Hint.NONE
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
            return "&#"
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
    if (default := _default_or_whole(text, start, end)) != (start, end):
        (start, end), syntax = default, "literal"
    elif syntax != "literal":
        if is_code(text, start, end, name, syntax):
            return
        value = text[start:end]
        end = start + len(value.rstrip(",;\\" if re.search(r"[(\[{]", value) else ",;)]}\\"))
    if is_secret(text[start : min(end, start + _JUDGED_CHARACTERS)], name, hint):
        yield Secret(kind_of(name), start, end)


def _default_or_whole(text: str, start: int, end: int) -> tuple[int, int]:
    found = re.compile(_DEFAULT_IN_TEMPLATE).match(text, start, end)
    return found.span(1) if found else (start, end)
