-- Whether rewind took the event out of its thread. Unlike the state 'retired', this outlasts its erasure.
ALTER TABLE records ADD COLUMN taken_back INTEGER NOT NULL DEFAULT 0;
