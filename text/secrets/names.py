"""How strongly a name, such as ``DB_PASSWORD`` or ``cache_key``, says that its value is a secret."""

import functools
import re
from enum import IntEnum

KEYWORD = r"(?=[ACKPSTackpst])(?i:pass|pw|secret|token|key|auth|cred|cookie|salt|sig|psk|pat\b)"
"""Every name that matters contains one of these. The test of the first letter makes a search faster."""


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
QUALIFIERS = _set(
    "access account admin api app auth bearer bot client db deploy encryption jwt licence license master "
    "mysql oauth private redis refresh root secret service session shared signing smtp subscription webhook"
)
"""Before ``key``, ``token`` or ``pass``, these words make a secret certain."""
_LOGINS = QUALIFIERS | _set("become bind ftp key keystore ldap mail postgres proxy ssh store sudo wifi")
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
    if last in _QUALIFIED and before in (_LOGINS if last.startswith("p") else QUALIFIERS):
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


def is_strong(name: str, hint: Hint) -> bool:
    return hint == Hint.CERTAIN or bool(re.search("(?i)token$|api_?keys$", name))


def kind_of(name: str) -> str:
    return "password" if re.search("(?i)pass|pw", name) else "secret"
