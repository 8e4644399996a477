-- Text that a caller gave for one request. Only desks refer to it. It has a table of its own, so that no
-- search, listing or export can reach it.
CREATE TABLE ephemeral_texts (
    id TEXT PRIMARY KEY,
    thread INTEGER NOT NULL REFERENCES threads,
    at INTEGER NOT NULL,
    text TEXT NOT NULL
) STRICT;
CREATE INDEX ephemeral_by_thread ON ephemeral_texts (thread, at);

CREATE TRIGGER ephemeral_erased AFTER UPDATE OF name ON threads WHEN new.name GLOB '[[]erased *]' BEGIN
    DELETE FROM ephemeral_texts WHERE thread = new.id;
END;
