-- No passage of the record before this one wants a vector, so a long record is not searched from its start for each job.
ALTER TABLE outbox ADD COLUMN next_passage INTEGER NOT NULL DEFAULT 0;
