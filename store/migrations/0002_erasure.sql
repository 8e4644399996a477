-- Set when a page first loses a quote: how many characters it had as it was given out. Its digest then
-- goes, since a hash would confirm a guess at the erased text. The length and what is left identify it.
ALTER TABLE pages ADD COLUMN length INTEGER;
CREATE INDEX pages_by_digest ON pages (digest);
CREATE INDEX pages_by_length ON pages (length) WHERE length IS NOT NULL;

-- Records that were erased in a library that a restore replaced, and that the backup never held.
-- An import, or the restore of a later backup, leaves them out.
CREATE TABLE erased_ids (
    id TEXT PRIMARY KEY,
    -- Whether its whole thread was erased.
    with_thread INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Hashes of the path and of the bytes of each file that was erased from a folder that stays. Never exported.
CREATE TABLE erased_files (
    namespace INTEGER NOT NULL,
    folder INTEGER NOT NULL REFERENCES records,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (folder, sha256)
) STRICT, WITHOUT ROWID;
CREATE INDEX erased_files_by_namespace ON erased_files (namespace);

-- Coding sessions that the hooks captured and that were erased. Their hosts' logs still have the turns.
CREATE TABLE erased_sessions (
    -- Of the names of the namespace and the thread.
    digest BLOB PRIMARY KEY,
    at INTEGER NOT NULL
) STRICT, WITHOUT ROWID;
