-- How the messages of a client that sends its whole transcript are matched to events. Never exported.
-- An erased event keeps its row, so that the client's copy of it is known and left out.
CREATE TABLE transcript_hashes (
    record INTEGER PRIMARY KEY REFERENCES records,
    -- The same for every form of one message. NULL, like the next, until a transcript next reaches the thread.
    key BLOB,
    -- The same only for messages that a provider would read alike.
    form BLOB,
    tokens INTEGER NOT NULL DEFAULT 0,
    -- These two find a conversation that has no name, and hold the namespace and the format.
    -- Of the transcript up to this event.
    prefix BLOB,
    -- Of a reply that came from the provider.
    reply BLOB,
    -- 1 if an erased thread had this reply too, and 2 if it also had the same prefix.
    erased_twin INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX transcripts_by_prefix ON transcript_hashes (prefix) WHERE prefix IS NOT NULL;
CREATE INDEX transcripts_by_reply ON transcript_hashes (reply) WHERE reply IS NOT NULL;
-- Format 1's replies are marked as the provider's, with a value that no search will ask for.
INSERT INTO transcript_hashes (record, prefix, reply)
SELECT record, trails.digest, iif(role = 'assistant', trails.digest, NULL)
FROM trails JOIN records ON seq = record;

CREATE TRIGGER transcript_erased AFTER UPDATE OF name ON threads WHEN new.name GLOB '[[]erased *]' BEGIN
    -- The erased thread's client may go on. It must not be taken for the caller of a thread with equal replies.
    UPDATE transcript_hashes SET erased_twin = max(erased_twin, 1) WHERE record IN (
        SELECT (SELECT record FROM transcript_hashes CROSS JOIN records ON seq = record
                WHERE reply = own.reply AND thread != new.id ORDER BY record DESC LIMIT 1)
        FROM records JOIN transcript_hashes own ON own.record = seq
        WHERE thread = new.id AND position IS NOT NULL
    );
    UPDATE transcript_hashes SET erased_twin = 2 WHERE record IN (
        SELECT (SELECT record FROM transcript_hashes CROSS JOIN records ON seq = record
                WHERE prefix = own.prefix AND reply NOT NULL AND thread != new.id ORDER BY record DESC LIMIT 1)
        FROM records JOIN transcript_hashes own ON own.record = seq
        WHERE thread = new.id AND position IS NOT NULL AND own.reply NOT NULL
    );
    DELETE FROM transcript_hashes WHERE record IN (
        SELECT seq FROM records WHERE thread = new.id AND position IS NOT NULL
    );
    UPDATE threads SET first_tool = NULL WHERE id = new.id;
END;

-- Rises whenever events are retired, brought back or moved.
ALTER TABLE threads ADD COLUMN edits INTEGER NOT NULL DEFAULT 0;
-- The client's transcript holds the events after this position. Earlier ones are from its earlier runs.
ALTER TABLE threads ADD COLUMN run_start INTEGER NOT NULL DEFAULT 0;
-- A hash of the name of the first tool that the client last offered.
ALTER TABLE threads ADD COLUMN first_tool BLOB;
-- For a fork that an import or format 1's proxy made of a conversation, the thread that has the name.
ALTER TABLE threads ADD COLUMN branch_of INTEGER REFERENCES threads;

WITH RECURSIVE family (id, root, stem) AS (
    SELECT id, id, substr(name, 1, 400) || '~' FROM threads
    UNION ALL
    SELECT t.id, root, stem FROM family JOIN threads t ON t.parent = family.id
    WHERE substr(t.name, 1, length(stem)) = stem
    AND substr(t.name, length(stem) + 1) GLOB '[a-z][a-z][a-z][a-z][a-z][a-z][a-z][a-z][a-z][a-z]'
)
UPDATE threads SET branch_of = branches.root
FROM (SELECT id, min(root) AS root FROM family WHERE id != root GROUP BY id) AS branches
WHERE threads.id = branches.id;

DROP TABLE trails;
DROP INDEX shared_forks;
CREATE INDEX forks ON threads (parent) WHERE parent IS NOT NULL;
CREATE INDEX branches ON threads (branch_of) WHERE branch_of IS NOT NULL;
CREATE INDEX retired_events ON records (thread, position)
WHERE (state = 'retired' OR taken_back) AND position IS NOT NULL;
