"""Finds passwords by their place in a URL, a call or a command."""

import re
from collections.abc import Iterator

from library_of_context.text.secrets.forms import Secret
from library_of_context.text.secrets.values import PLACEHOLDER, QUOTE, default_or_whole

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
    r"IDENTIFIED (?:WITH \w{1,40} )?BY '([^'\n]{1,200}+)'",
    # In small letters it is also English, so it needs a user before it.
    r"(?:@|user |to |exists )\S{1,100}+\s{1,40}+identified (?:with \w{1,40} )?by '([^'\n]{1,200}+)'",
)


def find(text: str) -> Iterator[Secret]:
    for place in _PLACES:
        for found in re.finditer(place, text):
            start, end = default_or_whole(text, *found.span(1))
            if not re.match(rf"{PLACEHOLDER}|(?i:pass(?:word|wd)?|pwd|token)$", text[start:end]):
                yield Secret("password", start, end)
