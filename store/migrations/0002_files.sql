-- Finds a stored file by its bytes, so that a renamed or moved one is recognised.
CREATE INDEX files_by_bytes ON bodies (details ->> 'size', details ->> 'bytes_sha256')
WHERE iif(json_valid(details), details ->> 'bytes_sha256', NULL) NOT NULL;
