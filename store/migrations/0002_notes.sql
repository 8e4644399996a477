-- The checks that failed when they last ran in a namespace's folder. Like approvals, they are never exported.
CREATE TABLE failed_checks (
    record INTEGER NOT NULL REFERENCES bodies ON DELETE CASCADE,
    namespace INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    -- SHA-256 of the check, which tells it from the note's other checks.
    digest BLOB NOT NULL,
    PRIMARY KEY (record, namespace, digest)
) STRICT, WITHOUT ROWID;
CREATE INDEX failed_checks_by_namespace ON failed_checks (namespace);

-- The note and its copies now read differently, so desks that show them are laid again.
CREATE TRIGGER check_failed AFTER INSERT ON failed_checks BEGIN
    UPDATE library SET revision = revision + 1;
    UPDATE records SET revision = (SELECT revision FROM library) WHERE seq IN (
        SELECT new.record UNION ALL SELECT source FROM links WHERE target = new.record AND relation = 'copy_of'
    );
END;
CREATE TRIGGER check_cleared AFTER DELETE ON failed_checks BEGIN
    UPDATE library SET revision = revision + 1;
    UPDATE records SET revision = (SELECT revision FROM library) WHERE seq IN (
        SELECT old.record UNION ALL SELECT source FROM links WHERE target = old.record AND relation = 'copy_of'
    );
END;

CREATE INDEX handoffs_by_author ON records (namespace, author, at) WHERE kind = 'handoff' AND state = 'current';
