"""The package's errors. Each message gives the value, the limit and the remedy, on one line."""


class LibraryError(Exception):
    """The base of every error that this package raises on purpose."""


class InvalidInput(LibraryError, ValueError):
    """An argument or a message is malformed, or past a limit. Nothing was stored."""


class BudgetTooSmall(LibraryError):
    """What has to be in a request does not fit its budget."""


class NotFound(LibraryError, LookupError):
    """No such record or thread exists within the caller's scope."""


class Conflict(LibraryError):
    """The call contradicts what is already stored."""


class StorageError(LibraryError):
    """The library's file cannot be opened, read or written."""


class Unavailable(LibraryError):
    """A model, a tokenizer, Redis or the governor process cannot be reached."""
