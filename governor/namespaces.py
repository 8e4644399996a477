"""The namespaces of a file: which names are allowed, what each holds, and which is a project's."""

import secrets
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from library_of_context.core import projects
from library_of_context.core.errors import InvalidInput, NotFound, StorageError
from library_of_context.core.scopes import NamespaceSummary, is_path
from library_of_context.core.validation import check_name, shown
from library_of_context.producers.captures import store_waiting
from library_of_context.store import inspection, migrations, namespaces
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


PATIENCE_SECONDS = 5


class ProjectNamespace(NamedTuple):
    name: str
    exists: bool


def of_project(database: Path, root: Path) -> ProjectNamespace:
    """Creates and upgrades nothing. A file that cannot be read is left for the command to report."""
    by_path = projects.namespace_of(root)
    with suppress(StorageError), inspection.looking_at(database, PATIENCE_SECONDS) as db:
        name = by_path if migrations.pending(db) else namespaces.of_project(db, by_path)
        return ProjectNamespace(name, namespaces.find(db, name) is not None)
    return ProjectNamespace(by_path, False)


def move_project(database: Path, old: Path, new: Path) -> tuple[str, str | None]:
    """Gives the new folder the old one's namespace. Returns it, and the one that it replaces if any."""
    if old == new:
        raise InvalidInput(f"{old} is this project's folder. Name the folder where it was before.")
    old_name, new_name = projects.namespace_of(old), projects.namespace_of(new)
    with closing(Store(database)) as store:
        store_waiting(store)
        with store.writing() as db:
            kept, replaced = (namespaces.of_project(db, name) for name in (old_name, new_name))
            if namespaces.find(db, kept) is None:
                raise NotFound(f"The library has no memory of a project at {old}. Check the path.")
            namespaces.assign_project(db, new_name, kept)
            # Another project may be made at the old path, and must not get this one's memory.
            namespaces.assign_project(db, old_name, f"{old_name}-{secrets.token_hex(2)}")
            folder = namespaces.project_folder(db, kept) or old
            if folder.is_relative_to(old):
                namespaces.replace_project_folder(db, kept, new / folder.relative_to(old))
            return kept, replaced if namespaces.find(db, replaced) is not None else None
