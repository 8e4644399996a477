-- A project's namespace is named after its folder's path, unless a row here gives that name another.
-- Like a project's folder, this belongs to one machine and is never exported.
CREATE TABLE moved_projects (
    by_path TEXT PRIMARY KEY,
    namespace TEXT NOT NULL
) STRICT, WITHOUT ROWID;
