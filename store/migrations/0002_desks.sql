-- A stored desk is a cache. Those of format 1 are dropped, and each thread's next request is a laying.
DELETE FROM brief_lines;
DELETE FROM desks;
DELETE FROM prompts;

-- A laying finds the system and developer messages of a long thread without reading the rest of it.
CREATE INDEX instructions ON records (thread, position) WHERE role = 'system';
