-- A stored desk is a cache. Those of format 1 are dropped, and each thread's next request is a laying.
DELETE FROM brief_lines;
DELETE FROM desks;
DELETE FROM prompts;

-- A laying finds the system and developer messages of a long thread without reading the rest of it.
CREATE INDEX instructions ON records (thread, position) WHERE role = 'system';

-- Which desks use which system prompts and tool definitions. A prompt goes with its last use.
CREATE TABLE prompt_uses (
    thread INTEGER NOT NULL REFERENCES desks ON DELETE CASCADE,
    digest TEXT NOT NULL,
    PRIMARY KEY (thread, digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX prompt_uses_by_digest ON prompt_uses (digest);
CREATE TRIGGER prompt_unused AFTER DELETE ON prompt_uses BEGIN
    DELETE FROM prompts WHERE digest = old.digest
    AND NOT EXISTS (SELECT 1 FROM prompt_uses WHERE digest = old.digest);
END;
