"""Where a file is, and what it is called. A file is known by its absolute path, whatever run finds it."""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote_from_bytes, unquote_to_bytes

from library_of_context.core.checks import shown
from library_of_context.core.errors import InvalidInput, NotFound

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Root:
    """What was named to ``ingest``: a folder, or one file."""

    path: Path
    folder: Path
    """What paths are relative to. For one file, its parent."""
    key: str
    prefix: str
    """The start of the key of each file in the folder."""

    @classmethod
    def at(cls, given: Path) -> "Root":
        try:
            path = Path(os.path.realpath(given, strict=True))
            folder = path if stat.S_ISDIR(path.stat().st_mode) else path.parent
        except (FileNotFoundError, NotADirectoryError):
            raise NotFound(
                f"{shown(str(given))} does not exist. Check the path, and that its disk is mounted."
            ) from None
        except OSError as error:
            raise unreadable(given, error) from None
        return cls(path, folder, path.as_uri(), folder.as_uri().removesuffix("/") + "/")

    def key_of(self, name: str) -> str:
        return self.prefix + quote_from_bytes(os.fsencode(name))

    def name_of(self, key: str) -> str:
        return os.fsdecode(unquote_to_bytes(key.removeprefix(self.prefix)))

    def lies_within(self, key: str) -> bool:
        """Whether the folder with this key is further out."""
        return self.key != key and self.key.startswith(key.removesuffix("/") + "/")

    def mount_of(self, name: str) -> str | None:
        """The innermost mount point that holds the file, if that is the folder or lies within it."""
        mounts = (self.folder / parent for parent in Path(name).parents)
        return next((str(mount) for mount in mounts if os.path.ismount(mount)), None)


def path_of(key: str) -> str:
    return os.fsdecode(unquote_to_bytes(key.removeprefix("file://")))


def unreadable(path: Path, error: OSError) -> InvalidInput:
    remedy = " Check its permissions." if isinstance(error, PermissionError) else ""
    return InvalidInput(f"{shown(str(path))} cannot be read: {error.strerror}.{remedy}")


def spelt(name: str) -> str:
    """A name as a label can hold it: control characters and undecodable bytes are spelt out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1].replace("udc", "x"), name)
