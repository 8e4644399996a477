"""Paging for AI agents' prompts: keep everything, send what fits.

Names are imported on first use, so that a socket client or a short command loads no model runtime.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from library_of_context.core.errors import (
    BudgetTooSmall,
    Conflict,
    InvalidInput,
    LibraryError,
    NotFound,
    StorageError,
    Unavailable,
)

__all__ = [
    "BudgetTooSmall",
    "Conflict",
    "ContextGovernor",
    "EmbedderSpec",
    "Event",
    "Hit",
    "InvalidInput",
    "LibraryError",
    "LibraryOfContext",
    "NotFound",
    "Record",
    "Request",
    "StorageError",
    "Unavailable",
    "connect",
]

if TYPE_CHECKING:
    from library_of_context.core.records import Event, Hit, Record
    from library_of_context.core.request import Request
    from library_of_context.interfaces.context import ContextGovernor
    from library_of_context.interfaces.http.client import connect
    from library_of_context.interfaces.library import LibraryOfContext
    from library_of_context.text.embedding import EmbedderSpec
else:
    _HOMES = {
        "ContextGovernor": "interfaces.context",
        "EmbedderSpec": "text.embedding",
        "Event": "core.records",
        "Hit": "core.records",
        "LibraryOfContext": "interfaces.library",
        "Record": "core.records",
        "Request": "core.request",
        "connect": "interfaces.http.client",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
