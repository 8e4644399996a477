"""Secrets that have a known form: the keys and tokens of well-known services, and private keys."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TAIL = r"[\w-]"
# No pattern backtracks, and one that can fail after a long run has a bound, so matching stays linear.
_FORMS = {
    "Anthropic key": rf"sk-ant-{_TAIL}{{20,}}+",
    "OpenAI key": rf"sk-(?:(?:proj|svcacct|admin|or-v1)-{_TAIL}{{32,}}+|[A-Za-z0-9]{{32,}}+)",
    "AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "GitHub token": r"gh[pousr]_[A-Za-z0-9]{36,}+|github_pat_\w{40,}+",
    "GitLab token": rf"gl(?:pat|rt|dt|ptt)-{_TAIL}{{20,}}+",
    "Google key": rf"AIza{_TAIL}{{35,}}+|GOCSPX-{_TAIL}{{24,}}+|ya29\.[\w.-]{{30,}}+",
    "Slack token": rf"(?:xox[abeprs]|xapp)-\d{_TAIL}{{16,}}+",
    "Stripe key": r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{20,}+",
    "Hugging Face token": r"hf_[A-Za-z0-9]{34,}+",
    "npm token": r"npm_[A-Za-z0-9]{36,}+",
    "PyPI token": rf"pypi-AgE{_TAIL}{{40,}}+",
    "SendGrid key": rf"SG\.{_TAIL}{{22}}\.{_TAIL}{{40,}}+",
    "API key": r"(?:gsk_|xai-|pplx-|r8_|do[opr]_v1_|shp(?:at|ss|ca)_|lin_api_|dapi|sbp_)[A-Za-z0-9]{32,}+",
    "Vault token": rf"hv[sb]\.{_TAIL}{{24,}}+",
    "Telegram token": rf"bot\d{{8,12}}:AA{_TAIL}{{30,}}+",
    "age key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}+",
    "webhook": r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/[\w/-]{40,}+",
    "JSON web token": rf"eyJ{_TAIL}{{8,4000}}+\.eyJ{_TAIL}{{8,}}+\.{_TAIL}{{8,}}+",
    "bearer token": r"Bearer (?=[A-Za-z_.~+/-]{0,64}\d)[\w.~+/-]{24,}+=*+",
}
_KINDS = tuple(_FORMS)
# A key starts a word, or follows a character that a URL has encoded.
_START = r"(?=[ABGSabdeghlnprswxy])(?:(?<![A-Za-z0-9])|(?<=%[0-9A-F]{2}))"
_PATTERN = _START + "(?:" + "|".join(f"({form})" for form in _FORMS.values()) + ")"

_KEY_PIECE = (
    r"(?P<begin>-{4,5} ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-Lines: \d+)"
    r"|(?P<end>-{4,5} ?END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?-{4,5}|Private-MAC: \w+)"
    r"|(?P<other>-----(?:BEGIN|END) )"
    r"|(?:[A-Za-z0-9+/]|\\{1,4}/){16,}+=*+"
)
_LAST_LINE = r"[^A-Za-z\n\v]{0,8}[\n\v][^A-Za-z]{0,20}[A-Za-z0-9+/]{1,15}=+"
_FRAME_CHARACTERS = 300
"""The most that a tool puts between two lines of a key, such as a path, a time and a line number."""
_FULL_LINE_CHARACTERS = 40


class Secret(NamedTuple):
    """Where a secret stands, in characters. It does not hold the secret, so it is safe to show."""

    kind: str
    start: int
    end: int


def find(text: str) -> Iterator[Secret]:
    if "PRIVATE KEY" in text or "Private-Lines" in text:
        yield from (Secret("private key", *span) for span in _private_keys(text))
    for found in re.finditer(_PATTERN, text, re.ASCII):
        assert found.lastindex
        yield Secret(_KINDS[found.lastindex - 1], *found.span())


def _private_keys(text: str) -> Iterator[tuple[int, int]]:
    """Lines of base64 that follow a key's first line or lead to its last. Those two alone are prose."""
    start = end = -1
    has_begun = has_body = False
    for piece in re.finditer(_KEY_PIECE, text, re.ASCII):
        mark, is_near = piece.lastgroup, end >= 0 and piece.start() - end <= _FRAME_CHARACTERS
        if mark is None and not _is_key_line(piece[0], text[end : piece.start()] if is_near else None):
            continue
        if is_near and mark is None:
            end, has_body = piece.end(), True
            continue
        if is_near and mark == "end" and has_body:
            yield start, piece.end()
        elif has_begun and has_body:
            yield start, _with_last_line(text, end)
        start, end = piece.span() if mark in (None, "begin") else (-1, -1)
        has_begun, has_body = mark == "begin", mark is None
    if has_begun and has_body:
        yield start, _with_last_line(text, end)


def _is_key_line(run: str, gap: str | None) -> bool:
    """Whether base64 looks like a line of a key, not a hash or a path. A short line must follow another."""
    if len(run) < _FULL_LINE_CHARACTERS:
        return gap is not None and not re.search("[A-Za-z]", gap) and not run.islower()
    return not re.fullmatch("[0-9a-f]+", run) and run.count("/") < len(run) / 8


def _with_last_line(text: str, end: int) -> int:
    last = re.compile(_LAST_LINE).match(text, end)
    return last.end() if last else end
