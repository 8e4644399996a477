"""Erases the system prompts, tool definitions and ephemeral texts that may quote an erased record.

A program can paste what it read into these, whole or in part, and nothing links the copy to its record. They
are kept only to repeat a request, so one word in common is enough to erase them.
"""

import json
from collections.abc import Callable, Collection, Sequence

from library_of_context.core.values import from_bytes, strings
from library_of_context.store import desks, ephemeral
from library_of_context.store.connection import Connection
from library_of_context.text.english import STOP_WORDS
from library_of_context.text.terms import terms

MOST_COMPARED_BYTES = 2**20
"""More text than this is taken to share a word with any prompt. Finding its words would stall all writers."""
_LEAST_WORD_BYTES = 3
_LEAST_QUOTE_BYTES = 8
"""A shorter text, such as "Yes.", would be found in prompts that never quoted it."""

_GIVEN = "(SELECT value FROM json_each(?))"


def erase(db: Connection, seqs: Collection[int], readers: Collection[int]) -> None:
    """Call it while the records have their text. ``readers`` are the threads that could read any of them."""
    if not readers:
        return
    query = f"""
        SELECT CAST(text AS BLOB), CAST(ifnull(heading, '') AS BLOB) FROM records JOIN bodies ON record = seq
        WHERE seq IN {_GIVEN}
    """
    rows = list(db.execute(query, (json.dumps(list(seqs)),)))
    may_quote = _word_test([data for row in rows for data in row])
    whole = [from_bytes(data) for data, _ in rows if len(data) >= _LEAST_QUOTE_BYTES]

    ephemeral.erase(db, [id_ for id_, text in ephemeral.texts(db, readers) if may_quote(text)])
    among = json.dumps(list(readers))
    query = f"""
        SELECT digest FROM request_prompts WHERE thread IN {_GIVEN}
        UNION SELECT digest FROM prompt_uses WHERE thread IN {_GIVEN}
    """
    for (digest,) in list(db.execute(query, (among, among))):
        prompt = "\n".join(strings(desks.prompt(db, digest, None)))
        if may_quote(prompt):
            query = f"DELETE FROM request_prompts WHERE digest = ? AND thread IN {_GIVEN}"
            db.execute(query, (digest, among))
        # A prompt in use goes only with its desk. That loses the provider's cache, so it takes a sure match.
        if any(text in prompt for text in whole):
            query = f"SELECT thread FROM prompt_uses WHERE digest = ? AND thread IN {_GIVEN}"
            desks.drop(db, [thread for (thread,) in db.execute(query, (digest, among))])


def _word_test(erased: Sequence[bytes]) -> Callable[[str], bool]:
    """Returns a test of whether a text shares a word with any of these."""
    if sum(map(len, erased)) > MOST_COMPARED_BYTES:
        return lambda text: True
    found = terms(" ".join(map(from_bytes, erased))) - STOP_WORDS
    words = {word for word in found if len(word.encode(errors="replace")) >= _LEAST_WORD_BYTES}
    return lambda text: not words.isdisjoint(terms(text))
