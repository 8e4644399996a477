"""Keys and tokens that give themselves away by their form, found in time linear in the text.

A password, or a key with no known prefix, looks like any other word and is not found.
"""

import re
from typing import NamedTuple

_TAIL = r"[\w-]"
# A pattern starts only where a word does, and never backtracks, so no run is read more than a few times.
_FORMS = {
    "private key": (
        r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:[\w\s+/=:,.\\]++|-(?!----))*+(?:-----END [A-Z ]{0,60}-----)?"
    ),
    "Anthropic key": rf"sk-ant-{_TAIL}{{20,}}+",
    "OpenAI key": rf"sk-(?:(?:proj|svcacct|admin|or-v1)-{_TAIL}{{32,}}+|[A-Za-z0-9]{{32,}}+)",
    "AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "AWS secret key": r"(?i:aws_secret_access_key)[\"' :=]{1,8}+[A-Za-z0-9/+]{40}",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{36,}+|github_pat_\w{40,}+",
    "GitLab token": rf"glpat-{_TAIL}{{20,}}+",
    "Google key": rf"AIza{_TAIL}{{35,}}+",
    "Slack token": rf"(?:xox[abeprs]|xapp)-\d{_TAIL}{{16,}}+",
    "Stripe key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{20,}+",
    "Hugging Face token": r"hf_[A-Za-z0-9]{34,}+",
    "npm token": r"npm_[A-Za-z0-9]{36,}+",
    "PyPI token": rf"pypi-AgE{_TAIL}{{40,}}+",
    "JSON web token": rf"eyJ{_TAIL}{{8,}}+\.eyJ{_TAIL}{{8,}}+\.{_TAIL}{{8,}}+",
    "bearer token": r"Bearer (?=[A-Za-z_.~+/-]{0,64}\d)[\w.~+/-]{24,}+=*+",
}
_KINDS = tuple(_FORMS)
# In JSON, a key at the start of a line follows the letter of an escape.
_START = r"(?:(?<![\w-])|(?<=\\[nrt])|(?=-----B))"
_PATTERN = _START + "(?:" + "|".join(f"({form})" for form in _FORMS.values()) + ")"


class Secret(NamedTuple):
    """Where a secret stands, in characters. It does not hold the secret, so it is safe to show."""

    kind: str
    start: int
    end: int


def find(text: str) -> list[Secret]:
    return [Secret(_kind(found), *found.span()) for found in re.finditer(_PATTERN, text, re.ASCII)]


def redact(text: str) -> str:
    """The text with ``[redacted KIND]`` in the place of each secret."""
    return re.sub(_PATTERN, lambda found: f"[redacted {_kind(found)}]", text, flags=re.ASCII)


def _kind(found: re.Match[str]) -> str:
    assert found.lastindex
    return _KINDS[found.lastindex - 1]
