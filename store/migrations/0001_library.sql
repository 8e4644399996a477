-- Times are microseconds since 1970 in UTC. Spans are bytes of a record's UTF-8.

-- One row.
CREATE TABLE library (
    id TEXT NOT NULL,
    -- Rises whenever something that a desk or an index may hold stops holding.
    revision INTEGER NOT NULL DEFAULT 0,
    -- JSON: the model that made the vectors. NULL until one is first used.
    embedder TEXT,
    -- Rises whenever all vectors are dropped, so that indexes and late results are dropped too.
    vector_generation INTEGER NOT NULL DEFAULT 0,
    -- When an indexer last settled or renewed a lease.
    indexing_seen_at INTEGER NOT NULL DEFAULT 0
) STRICT;
INSERT INTO library (id) VALUES (lower(hex(randomblob(8))));

CREATE TABLE namespaces (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE
) STRICT;

-- A team is a namespace that its members also read.
CREATE TABLE memberships (
    member INTEGER NOT NULL REFERENCES namespaces,
    team INTEGER NOT NULL REFERENCES namespaces,
    PRIMARY KEY (member, team)
) STRICT, WITHOUT ROWID;

-- Where a namespace's checks run. Like approvals, it belongs to this machine and is never exported.
CREATE TABLE projects (
    namespace INTEGER PRIMARY KEY REFERENCES namespaces,
    -- An absolute path with no links in it, as the file system spells it.
    folder BLOB NOT NULL
) STRICT;

-- The shell commands that the owner lets checks run. They go when the project's folder changes.
CREATE TABLE approvals (
    namespace INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    command TEXT NOT NULL,
    PRIMARY KEY (namespace, command)
) STRICT, WITHOUT ROWID;

CREATE TABLE threads (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace INTEGER NOT NULL REFERENCES namespaces,
    name TEXT NOT NULL,
    shared INTEGER NOT NULL DEFAULT 0,
    -- A fork sees its parent's events up to and including fork_position, and counts on from there.
    parent INTEGER REFERENCES threads,
    fork_position INTEGER NOT NULL DEFAULT 0,
    -- The position of the last event.
    length INTEGER NOT NULL DEFAULT 0,
    -- Bytes of text in the events that it sees, for an estimate of what sending them all would cost.
    size INTEGER NOT NULL DEFAULT 0,
    -- Rises with every event, protection and saved desk.
    version INTEGER NOT NULL DEFAULT 0,
    UNIQUE (namespace, name)
) STRICT;

CREATE TABLE records (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    namespace INTEGER NOT NULL REFERENCES namespaces,
    kind TEXT NOT NULL,
    -- current, retired or erased. An erased record is a tombstone: it has no body.
    state TEXT NOT NULL DEFAULT 'current',
    -- The library's revision when state last changed.
    revision INTEGER NOT NULL DEFAULT 0,
    at INTEGER NOT NULL,
    author TEXT,
    heading TEXT,
    -- Events and protections belong to a thread. Events have a position and a role.
    thread INTEGER REFERENCES threads,
    position INTEGER,
    role TEXT,
    format TEXT,
    -- The writer's own name for the record: an event_id, a protection's label, or a file's URL.
    key TEXT,
    -- SHA-256 of the content, by which a repeated write is recognised.
    digest BLOB
) STRICT;
CREATE UNIQUE INDEX records_by_position ON records (thread, position) WHERE position IS NOT NULL;
CREATE INDEX requests ON records (thread, position) WHERE role = 'user';
CREATE INDEX records_by_key ON records (thread, key) WHERE key IS NOT NULL;
CREATE INDEX records_by_name ON records (namespace, key) WHERE key IS NOT NULL AND thread IS NULL;
CREATE INDEX records_by_time ON records (namespace, at);
CREATE INDEX records_by_kind ON records (namespace, kind) WHERE thread IS NULL AND state = 'current';
CREATE INDEX records_by_revision ON records (namespace, revision) WHERE revision > 0;
CREATE INDEX protections ON records (thread) WHERE kind = 'protection' AND state = 'current';

-- Apart from records, so that reading what is known about many records reads no text.
CREATE TABLE bodies (
    record INTEGER PRIMARY KEY REFERENCES records,
    -- JSON: what only this kind of record has.
    details TEXT,
    text TEXT NOT NULL,
    -- JSON: an event's original message. NULL where role, author and text say it all.
    message TEXT
) STRICT;

-- How a client that sends its whole transcript is matched to its thread. Never exported.
CREATE TABLE trails (
    record INTEGER PRIMARY KEY REFERENCES records,
    -- SHA-256 of the namespace, the format, the thread's given name and the transcript up to this event.
    digest BLOB NOT NULL,
    -- What that much of the transcript counts.
    tokens INTEGER NOT NULL,
    -- The thread that last forked here.
    fork INTEGER REFERENCES threads
) STRICT;
CREATE INDEX trails_by_digest ON trails (digest);
CREATE INDEX shared_forks ON threads (parent) WHERE shared;

CREATE TABLE labels (
    label TEXT NOT NULL,
    record INTEGER NOT NULL REFERENCES records,
    PRIMARY KEY (label, record)
) STRICT, WITHOUT ROWID;
CREATE INDEX labels_by_record ON labels (record);

-- Provenance and users' own links. Erasure follows those that mark a copy.
CREATE TABLE links (
    source INTEGER NOT NULL REFERENCES records,
    relation TEXT NOT NULL,
    target INTEGER NOT NULL REFERENCES records,
    PRIMARY KEY (source, relation, target)
) STRICT, WITHOUT ROWID;
CREATE INDEX links_by_target ON links (target);

-- Ids are never reused, so a late vector cannot land on another passage.
CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    record INTEGER NOT NULL REFERENCES records,
    namespace INTEGER NOT NULL,
    start INTEGER NOT NULL,
    end INTEGER NOT NULL,
    -- The bits of text/traits.py.
    traits INTEGER NOT NULL,
    -- 0 for the middle of a huge event, which is found by keywords alone.
    wants_vector INTEGER NOT NULL
) STRICT;
CREATE INDEX passages_by_record ON passages (record);
CREATE INDEX passages_by_namespace ON passages (namespace);

-- rowid is the passage. Terms are made by text/terms.py, and each carries its namespace's id.
CREATE VIRTUAL TABLE keywords USING fts5 (
    terms, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'"
);

-- seq is the order of commits, which indexes tail. data is little-endian float32 of unit length.
CREATE TABLE vectors (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    passage INTEGER NOT NULL UNIQUE REFERENCES passages,
    namespace INTEGER NOT NULL,
    data BLOB NOT NULL
) STRICT;
CREATE INDEX vectors_by_namespace ON vectors (namespace);

-- The queue of record: a row for each record with a passage that still wants a vector.
CREATE TABLE outbox (
    record INTEGER PRIMARY KEY REFERENCES records,
    namespace INTEGER NOT NULL,
    -- Lower goes first: 0 for a conversation's turns, 1 for bulk work.
    priority INTEGER NOT NULL,
    queued_at INTEGER NOT NULL,
    -- When the current lease or the wait before a retry ends.
    available_at INTEGER NOT NULL DEFAULT 0,
    lease TEXT,
    failures INTEGER NOT NULL DEFAULT 0,
    quarantined INTEGER NOT NULL DEFAULT 0,
    error TEXT
) STRICT;
CREATE INDEX outbox_in_order ON outbox (priority, record) WHERE NOT quarantined;
CREATE INDEX outbox_by_lease ON outbox (lease) WHERE lease IS NOT NULL;

-- A thread's latest desk. layout is JSON that refers to records and prompts, and copies neither.
CREATE TABLE desks (
    thread INTEGER PRIMARY KEY REFERENCES threads,
    -- New with each save, so that a process can tell whether the desk that it remembers is still this one.
    stamp TEXT NOT NULL,
    -- JSON: how the provider's last count related to ours.
    calibration TEXT,
    layout TEXT NOT NULL
) STRICT;

-- The brief on a thread's latest desk. Erasing a record blanks the lines that quote it.
CREATE TABLE brief_lines (
    thread INTEGER NOT NULL REFERENCES desks ON DELETE CASCADE,
    place INTEGER NOT NULL,
    -- NULL for our own words.
    record INTEGER REFERENCES records,
    text TEXT,
    PRIMARY KEY (thread, place)
) STRICT, WITHOUT ROWID;
CREATE INDEX brief_lines_by_record ON brief_lines (record) WHERE record IS NOT NULL;

CREATE INDEX handoffs ON records (namespace, at) WHERE kind = 'handoff' AND state = 'current';

-- The current notes by the section of the brief that they belong to, so that a brief reads only what it shows.
-- Triggers keep this table and the next, whatever writes, retires or erases a note.
CREATE TABLE brief_notes (
    record INTEGER PRIMARY KEY REFERENCES records,
    namespace INTEGER NOT NULL,
    -- 'agent' for that shelf, and otherwise the category.
    section TEXT NOT NULL,
    at INTEGER NOT NULL,
    author TEXT,
    checks INTEGER NOT NULL
) STRICT;
CREATE INDEX brief_notes_by_section ON brief_notes (namespace, section, at);
CREATE INDEX brief_notes_by_author ON brief_notes (namespace, author, at) WHERE section = 'agent';
CREATE INDEX brief_notes_with_checks ON brief_notes (namespace, at) WHERE checks > 0;

CREATE TABLE brief_counts (
    namespace INTEGER NOT NULL,
    section TEXT NOT NULL,
    notes INTEGER NOT NULL,
    checks INTEGER NOT NULL,
    PRIMARY KEY (namespace, section)
) STRICT, WITHOUT ROWID;

-- What brief_notes should hold. An imported note's details can be anything.
CREATE VIEW brief_notes_derived AS
SELECT record, namespace,
       CASE WHEN details ->> 'shelf' = 'agent' THEN 'agent'
            WHEN details ->> 'category' IN ('instruction', 'decision', 'open') THEN details ->> 'category'
            ELSE 'finding' END,
       at, author, ifnull(json_array_length(details, '$.checks'), 0)
FROM (
    SELECT record, namespace, at, author, iif(json_valid(details), details, '{}') AS details
    FROM records JOIN bodies ON record = seq WHERE kind = 'note' AND state = 'current' AND thread IS NULL
);

CREATE TRIGGER note_written AFTER INSERT ON bodies
WHEN (SELECT kind FROM records WHERE seq = new.record) = 'note' BEGIN
    INSERT INTO brief_notes SELECT * FROM brief_notes_derived WHERE record = new.record;
END;
CREATE TRIGGER note_changed AFTER UPDATE OF state, namespace ON records WHEN new.kind = 'note' BEGIN
    DELETE FROM brief_notes WHERE record = new.seq;
    INSERT INTO brief_notes SELECT * FROM brief_notes_derived WHERE record = new.seq;
END;
CREATE TRIGGER body_erased AFTER DELETE ON bodies BEGIN
    DELETE FROM brief_notes WHERE record = old.record;
    UPDATE brief_lines SET text = NULL WHERE record = old.record;
END;
CREATE TRIGGER note_counted AFTER INSERT ON brief_notes BEGIN
    INSERT INTO brief_counts VALUES (new.namespace, new.section, 1, new.checks)
    ON CONFLICT DO UPDATE SET notes = notes + 1, checks = checks + new.checks;
END;
CREATE TRIGGER note_uncounted AFTER DELETE ON brief_notes BEGIN
    UPDATE brief_counts SET notes = notes - 1, checks = checks - old.checks
    WHERE namespace = old.namespace AND section = old.section;
END;

-- System prompts and tool definitions as JSON, each stored once.
CREATE TABLE prompts (
    digest TEXT PRIMARY KEY,
    body TEXT NOT NULL
) STRICT;

-- What the paging tools answered. pieces is JSON: our own words, and spans of records.
CREATE TABLE pages (
    thread INTEGER NOT NULL REFERENCES threads,
    digest BLOB NOT NULL,
    id TEXT NOT NULL UNIQUE,
    pieces TEXT NOT NULL,
    PRIMARY KEY (thread, digest)
) STRICT;

CREATE INDEX notes_in_order ON records (namespace) WHERE kind IN ('note', 'mark');

-- What we last wrote to each shelf's Markdown file.
CREATE TABLE shelf_files (
    namespace INTEGER NOT NULL REFERENCES namespaces,
    shelf TEXT NOT NULL,
    -- The last note or mark that was dealt with, and the library's revision at the time.
    through INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    -- The file's bytes and their CRC-32, which can be carried on without reading them.
    size INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    -- Its inode, size and times. While they are the same, nobody has edited it.
    stamp TEXT NOT NULL,
    PRIMARY KEY (namespace, shelf)
) STRICT, WITHOUT ROWID;

-- Running totals and last values, written with the work that they measure, by whichever process did it.
CREATE TABLE tallies (
    namespace INTEGER NOT NULL REFERENCES namespaces,
    name TEXT NOT NULL,
    value REAL NOT NULL,
    PRIMARY KEY (namespace, name)
) STRICT, WITHOUT ROWID;
