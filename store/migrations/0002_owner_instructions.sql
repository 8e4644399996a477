-- The instructions that the owner wrote in this library. A model is told to follow these and no others.
-- The table is never exported, so no imported file can claim a row.
CREATE TABLE owner_instructions (record INTEGER PRIMARY KEY REFERENCES records) STRICT;

DROP VIEW brief_notes_derived;
CREATE VIEW brief_notes_derived AS
SELECT record, namespace,
       CASE WHEN details ->> 'shelf' = 'agent' THEN 'agent'
            WHEN record IN owner_instructions THEN 'owner'
            WHEN details ->> 'category' IN ('instruction', 'decision', 'open') THEN details ->> 'category'
            ELSE 'finding' END,
       at, author, ifnull(json_array_length(details, '$.checks'), 0)
FROM (
    SELECT record, namespace, at, author, iif(json_valid(details), details, '{}') AS details
    FROM records JOIN bodies ON record = seq WHERE kind = 'note' AND state = 'current' AND thread IS NULL
);

CREATE TRIGGER owner_instruction_added AFTER INSERT ON owner_instructions BEGIN
    DELETE FROM brief_notes WHERE record = new.record;
    INSERT INTO brief_notes SELECT * FROM brief_notes_derived WHERE record = new.record;
END;

-- Format 1 does not say whether a note was imported or came over the socket. Only the owner could store a
-- library-wide one, so the others stay data.
INSERT INTO owner_instructions
SELECT record FROM brief_notes
WHERE section = 'instruction' AND namespace = (SELECT id FROM namespaces WHERE name = '*');
