"""What a call is about: the paths and ids in its arguments, and the files that it changes."""

import re

from library_of_context.core.formats.parser import Call
from library_of_context.core.values import compact_json, strings

LONGEST_ARGUMENT = 400
MOST_ARGUMENTS = 40
LONGEST_RESULT = 20_000
LONGEST_ID = 40

_WORD = re.compile(r"[\w@+~][\w@+~./\\-]{2,}")
_FILE = re.compile(r"[^\W\d][\w-]*\.[A-Za-z]\w{0,5}$")
_ID = re.compile(r"(?=.*\d)[\w-]{5,}$")
_JSON_STRING = re.compile(r'"((?:[^"\\]++|\\.)*+)"(\s*:)?')
_PATCHED = re.compile(r"\*\*\* (?:Update|Add|Delete) File: ([^\n\"\\]+)")
_CHANGES = re.compile(r"edit|write|patch|replace|insert|create|delete|remove|append|save", re.IGNORECASE)
_READS = re.compile(r"(?<![a-z])(?:read|view|open)|_editor$|_edit_tool$", re.IGNORECASE)
_PRINTS_A_FILE = re.compile(r"(?<!\| )(?<![\w|-])(?:cat|nl|head|tail|sed -n|Get-Content) [^|<>;&\n]*\w[./]\w")
_QUERY_FIELDS = ("query", "queries", "q", "question", "prompt")
_PATH_FIELD = re.compile(r"path|file", re.IGNORECASE)


def identity(call: Call) -> str:
    """Equal for calls that do the same thing."""
    return f"{call.name} {compact_json(call.arguments)}"


def subjects(call: Call) -> set[str]:
    """The files and ids that a call is about. Files go by base name, since paths may be relative or not."""
    if changed := changed_files(call):
        return set(map(file_name, changed))
    texts = [text for _, text in zip(range(MOST_ARGUMENTS), strings(call.arguments), strict=False)]
    named = {subject for text in texts for subject in mentioned(text[:LONGEST_ARGUMENT])}
    return set(map(file_name, _files_read(call))) or named


def mentioned(text: str) -> set[str]:
    """The names of files, and the ids."""
    return set(filter(_is_subject, map(file_name, _WORD.findall(text))))


def reads_or_changes(call: Call) -> bool:
    """Whether an argument is itself a path or an id, or a command prints a file.

    Any other command only mentions its subjects, and gives little of their content.
    """
    values = call.arguments.values() if isinstance(call.arguments, dict) else ()
    words = (v for v in values if isinstance(v, str) and len(v) < LONGEST_ARGUMENT and " " not in v)
    if any(_is_subject(file_name(word)) for word in words) or _files_read(call) or changed_files(call):
        return True
    return bool(_PRINTS_A_FILE.search(" ".join(strings(call.arguments)), 0, LONGEST_ARGUMENT))


def sought(call: Call) -> list[str]:
    """What a search or a fetch says that it looks for."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    return [text for field in _QUERY_FIELDS for text in strings(arguments.get(field))]


def returned_ids(result: str) -> list[str]:
    """The ids and dates among the values of a result in JSON, which later calls may need."""
    if not result.lstrip().startswith(("{", "[")):
        return []
    values = (match[1] for match in _JSON_STRING.finditer(result, 0, LONGEST_RESULT) if not match[2])
    return list(dict.fromkeys(value for value in values if len(value) <= LONGEST_ID and _ID.match(value)))


def changed_files(call: Call) -> list[str]:
    """The files that a call changes, judging by the tool's name or a patch. Shell commands are not known."""
    if patched := [path for text in strings(call.arguments) for path in _PATCHED.findall(text)]:
        return patched
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    if not _CHANGES.search(
        str(arguments.get("command", call.name))[:20] if "path" in arguments else call.name
    ):
        return []
    return _paths(call)[:1]


def _files_read(call: Call) -> list[str]:
    """A file tool's path is a file whatever it looks like: it may have spaces, or no extension."""
    return _paths(call) if _READS.search(call.name) else []


def _paths(call: Call) -> list[str]:
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    paths = (value for key, value in arguments.items() if _PATH_FIELD.search(key) and isinstance(value, str))
    return [path for path in paths if "\n" not in path and len(path) < LONGEST_ARGUMENT]


def _is_subject(word: str) -> bool:
    return bool(_FILE.search(word) or _ID.match(word))


def file_name(path: str) -> str:
    return path.rstrip("./\\").replace("\\", "/").rpartition("/")[2]
