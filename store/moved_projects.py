"""The namespaces of projects whose folders have moved. ``by_path`` is a name from ``core.projects``."""

from library_of_context.store.connection import Connection


def namespace(db: Connection, by_path: str) -> str:
    found: str | None = db.execute("SELECT namespace FROM moved_projects WHERE by_path = ?", (by_path,)).get
    return found or by_path


def assign(db: Connection, by_path: str, name: str) -> None:
    db.execute("INSERT OR REPLACE INTO moved_projects VALUES (?, ?)", (by_path, name))
