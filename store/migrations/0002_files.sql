-- Finds a stored file by its bytes, so that a renamed or moved one is recognised.
CREATE INDEX files_by_bytes ON bodies (details ->> 'size', details ->> 'bytes_sha256')
WHERE iif(json_valid(details), details ->> 'bytes_sha256', NULL) NOT NULL;

-- The few files that have lost parts. See store/erased_parts.py.
CREATE INDEX files_with_erased_parts ON bodies (record)
WHERE iif(json_valid(details), details ->> 'erased_parts', NULL) NOT NULL;

-- A file, its parts and their copies have the file's own time in `at`. This is when they were last stored.
-- It is NULL where `at` says that, as in all records of format 1.
ALTER TABLE records ADD COLUMN stored_at INTEGER;
