"""The parts of files.

A file's latest version is the parts that have the file's time, in the order of their ``chunk_index`` labels.
An edit keeps the records of the parts that it did not change, so ``seq`` does not give their order.
"""

PART_OF = "part_of"
NUMBER_LABEL = "chunk_index:"

FILE_OF = f"(SELECT target FROM links WHERE source = r.seq AND relation = '{PART_OF}')"
"""SQL: the ``seq`` of the file of the part ``r``."""
PART_NUMBER = f"""(
    SELECT min(CAST(substr(label, {len(NUMBER_LABEL) + 1}) AS INTEGER))
    FROM labels INDEXED BY labels_by_record WHERE record = r.seq AND label GLOB '{NUMBER_LABEL}*'
)"""
"""SQL: the place of the part ``r`` in its file, from 0."""
