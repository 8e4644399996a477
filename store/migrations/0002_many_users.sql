-- The terms of passages that are not in the keywords table, with a space before and after each. A small
-- namespace's stay here, and those of a very long record wait here to be moved. See store/keywords.py.
CREATE TABLE staged_keywords (
    passage INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE,
    namespace INTEGER NOT NULL,
    terms TEXT NOT NULL
) STRICT;
CREATE INDEX staged_keywords_by_namespace ON staged_keywords (namespace);

-- Whether the keywords table still holds the terms of erased passages, until it has been rewritten.
ALTER TABLE library ADD COLUMN keywords_merge_due INTEGER NOT NULL DEFAULT 0;

CREATE INDEX shared_threads ON threads (namespace) WHERE shared;
CREATE INDEX members ON memberships (team);
