-- An entry for each request that prepare returned. It refers to records and prompts, and copies neither.
-- Tokens are in our tokenizer's count, except token_count and the costs.
CREATE TABLE request_log (
    thread INTEGER NOT NULL REFERENCES threads,
    number INTEGER NOT NULL,
    at INTEGER NOT NULL,
    -- The latest entry, this one included, that lists its whole desk, and that entry's time.
    -- The entries after it list only what changed, so they are pruned with it.
    snapshot INTEGER NOT NULL,
    snapshot_at INTEGER NOT NULL,
    -- Bytes of this entry and of all before it, and the same before the snapshot.
    bytes INTEGER NOT NULL,
    snapshot_bytes INTEGER NOT NULL,
    -- The stamp of its desk, and the library's revision at the time.
    stamp TEXT NOT NULL,
    revision INTEGER NOT NULL,
    position INTEGER NOT NULL,
    laid TEXT,
    token_count INTEGER NOT NULL,
    token_budget INTEGER NOT NULL,
    count_kind TEXT NOT NULL,
    -- Tokens at its start that the previous request had too.
    prefix INTEGER NOT NULL,
    -- Estimates for a request with the whole transcript: its tokens, its prefix, and its events' tokens.
    whole INTEGER NOT NULL,
    whole_prefix INTEGER NOT NULL,
    event_tokens INTEGER NOT NULL,
    -- The bytes of text in the thread, and the part of them in retired events.
    text_bytes INTEGER NOT NULL,
    retired_bytes INTEGER NOT NULL,
    -- JSON: the tokens of each section.
    sections TEXT NOT NULL,
    -- JSON: the ids that came, and those that went.
    swaps TEXT NOT NULL,
    -- JSON: the cost of all earlier entries, so that a total reads two rows.
    earlier_cost TEXT NOT NULL,
    -- JSON, and NULL like the model until the reply is committed.
    cost TEXT,
    model TEXT,
    -- JSON: the desk's entries and settings, and what recall considered.
    changes TEXT NOT NULL,
    UNIQUE (thread, number)
) STRICT;
CREATE INDEX request_snapshots ON request_log (at) WHERE number = snapshot;

-- Numbers go on from here when a thread's whole log has been pruned.
ALTER TABLE threads ADD COLUMN pruned_requests INTEGER NOT NULL DEFAULT 0;

CREATE TRIGGER request_log_erased AFTER UPDATE OF name ON threads WHEN new.name GLOB '[[]erased *]' BEGIN
    DELETE FROM request_log WHERE thread = new.id;
END;

-- Like brief_lines, for past desks. A check may give another result now, so a brief cannot be made again.
CREATE TABLE request_briefs (
    thread INTEGER NOT NULL,
    number INTEGER NOT NULL,
    place INTEGER NOT NULL,
    record INTEGER REFERENCES records,
    text TEXT,
    PRIMARY KEY (thread, number, place),
    FOREIGN KEY (thread, number) REFERENCES request_log (thread, number) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX request_briefs_by_record ON request_briefs (record) WHERE record IS NOT NULL;
CREATE TRIGGER request_brief_erased AFTER DELETE ON bodies BEGIN
    UPDATE request_briefs SET text = NULL WHERE record = old.record;
END;

-- The prompts that a snapshot and the entries after it use. A prompt goes when no desk or entry uses it.
CREATE TABLE request_prompts (
    thread INTEGER NOT NULL,
    snapshot INTEGER NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (thread, snapshot, digest),
    FOREIGN KEY (thread, snapshot) REFERENCES request_log (thread, number) ON DELETE CASCADE
) STRICT, WITHOUT ROWID;
CREATE INDEX request_prompts_by_digest ON request_prompts (digest);

DROP TRIGGER prompt_unused;
CREATE TRIGGER prompt_unused AFTER DELETE ON prompt_uses BEGIN
    DELETE FROM prompts WHERE digest = old.digest
    AND NOT EXISTS (SELECT 1 FROM prompt_uses WHERE digest = old.digest)
    AND NOT EXISTS (SELECT 1 FROM request_prompts WHERE digest = old.digest);
END;
CREATE TRIGGER request_prompt_unused AFTER DELETE ON request_prompts BEGIN
    DELETE FROM prompts WHERE digest = old.digest
    AND NOT EXISTS (SELECT 1 FROM prompt_uses WHERE digest = old.digest)
    AND NOT EXISTS (SELECT 1 FROM request_prompts WHERE digest = old.digest);
END;
