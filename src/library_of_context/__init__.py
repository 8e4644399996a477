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
    "AsyncContextGovernor",
    "BackupReport",
    "BudgetTooSmall",
    "Check",
    "CheckResult",
    "Conflict",
    "ContextGovernor",
    "Cost",
    "DeskItem",
    "DeskView",
    "EmbedderSpec",
    "ErasureReport",
    "Event",
    "ExportReport",
    "GovernedTextAgent",
    "Hit",
    "ImportReport",
    "IngestReport",
    "InvalidInput",
    "LabelCount",
    "LibraryError",
    "LibraryOfContext",
    "LoggedRequest",
    "Mark",
    "NamespaceSummary",
    "NotFound",
    "Note",
    "Promotion",
    "Record",
    "Related",
    "Request",
    "StorageError",
    "ThreadSummary",
    "Unavailable",
    "connect",
]

if TYPE_CHECKING:
    from library_of_context.core.costs import Cost
    from library_of_context.core.erasure import ErasureReport
    from library_of_context.core.notes import Check, CheckResult, Mark, Note
    from library_of_context.core.records import Event, Hit, LabelCount, Record, Related, ThreadSummary
    from library_of_context.core.reports import BackupReport, ExportReport, ImportReport, IngestReport
    from library_of_context.core.request import DeskItem, DeskView, LoggedRequest, Request
    from library_of_context.core.scopes import NamespaceSummary, Promotion
    from library_of_context.interfaces.async_context import AsyncContextGovernor
    from library_of_context.interfaces.context import ContextGovernor
    from library_of_context.interfaces.http.client import connect
    from library_of_context.interfaces.library import LibraryOfContext
    from library_of_context.interfaces.text_agent import GovernedTextAgent
    from library_of_context.text.embedding import EmbedderSpec
else:
    _HOMES = {
        "AsyncContextGovernor": "interfaces.async_context",
        "BackupReport": "core.reports",
        "Check": "core.notes",
        "CheckResult": "core.notes",
        "ContextGovernor": "interfaces.context",
        "Cost": "core.costs",
        "DeskItem": "core.request",
        "DeskView": "core.request",
        "EmbedderSpec": "text.embedding",
        "ErasureReport": "core.erasure",
        "Event": "core.records",
        "ExportReport": "core.reports",
        "GovernedTextAgent": "interfaces.text_agent",
        "Hit": "core.records",
        "ImportReport": "core.reports",
        "IngestReport": "core.reports",
        "LabelCount": "core.records",
        "LibraryOfContext": "interfaces.library",
        "LoggedRequest": "core.request",
        "Mark": "core.notes",
        "NamespaceSummary": "core.scopes",
        "Note": "core.notes",
        "Promotion": "core.scopes",
        "Record": "core.records",
        "Related": "core.records",
        "Request": "core.request",
        "ThreadSummary": "core.records",
        "connect": "interfaces.http.client",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
