"""The limits past which input is refused. Each is far above real use, and is documented."""

RECORD_CHARACTERS = 100_000_000
NAME_CHARACTERS = 512
LABEL_CHARACTERS = 2_048
LABELS_PER_RECORD = 256
BODY_BYTES = 256 * 2**20
JSON_DEPTH = 100
JSON_VALUES = 2_000_000
INTEGER_DIGITS = 4_300  # Python refuses to convert a longer integer to or from text.
MESSAGES_PER_CALL = 100_000
PAGE_RECORDS = 100_000
PAGE_BYTES = 512 * 2**20
PREVIEW_RECORDS = 1_000
PREVIEW_CHARACTERS = 10_000
SEARCH_HITS = 1_000
CHECKS_AT_A_TIME = 100
HANDOFF_CHARACTERS = 3_000
SMALLEST_BRIEF_BYTES = 200
LARGEST_BRIEF_BYTES = 1_000_000
LAST_POSITION = 2**31 - 1
SMALLEST_BUDGET_TOKENS = 64
LARGEST_BUDGET_TOKENS = 100_000_000

VECTORS_PER_RESULT = 8
VECTORS_PER_TURN = 256
"""The most vectors for one record. Its other passages get only keywords, which cost far less."""
NAMED_NAMESPACES = 20
"""How many of the largest namespaces the status and the metrics show one by one."""
USUAL_BRIEF_BYTES = 6_000
"""The default size of a brief: about one screen."""
USUAL_PREVIEW_CHARACTERS = 400
"""The default length of a listed record's text, on the socket and in commands."""
