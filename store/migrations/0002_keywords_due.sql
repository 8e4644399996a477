-- The passages of captures whose keywords a hook had no time to make. Later hooks make them.
CREATE TABLE keywords_due (passage INTEGER PRIMARY KEY REFERENCES passages ON DELETE CASCADE) STRICT;
