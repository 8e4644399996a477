"""The namespaces of a file: which names are allowed, and what each holds."""

from contextlib import closing
from pathlib import Path

from library_of_context.core.errors import InvalidInput
from library_of_context.core.scopes import NamespaceSummary, is_path
from library_of_context.core.validation import check_name, shown
from library_of_context.store import namespaces
from library_of_context.store.connection import Store


def check_namespace(value: object, store: Store | None) -> str:
    """A path is refused, unless the file already has a namespace of that name."""
    name = check_name(value, "namespace")
    if not is_path(name):
        return name
    if store:
        with store.reading() as db:
            if namespaces.find(db, name):
                return name
    raise InvalidInput(f"namespace is {shown(name)}, which is a path. Pass a name, such as a user's id.")


def summaries(store: Store, limit: int | None, offset: int) -> list[NamespaceSummary]:
    with store.reading() as db:
        return namespaces.summaries(db, limit, offset)


def summaries_of_file(path: Path, limit: int | None) -> list[NamespaceSummary]:
    """For a command, which should neither index nor load a model."""
    with closing(Store(path)) as store:
        return summaries(store, limit, 0)
