-- Format 1 stored secrets from captures, imports and files. store/masking.py overwrites them with stars
-- where requests read, and keeps here what was written. Only exports and imports read this table.
CREATE TABLE unmasked (
    record INTEGER PRIMARY KEY REFERENCES bodies ON DELETE CASCADE,
    heading TEXT,
    details TEXT,
    text TEXT NOT NULL,
    message TEXT
) STRICT;
