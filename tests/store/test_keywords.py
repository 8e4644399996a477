"""Terms are found alike whether they are staged or in the FTS5 table, and erased ones leave the file."""

import random

import pytest

from library_of_context.store import erasure, keywords
from support.indexing import insert

WORDS = ["harbour", "harbinger", "crane", "dawn", "4417", "договор"]


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    monkeypatch.setattr(keywords, "SMALL_NAMESPACE_PASSAGES", 12)
    monkeypatch.setattr(keywords, "BATCH_PASSAGES", 4)
    monkeypatch.setattr(keywords, "MERGE_PAGES", 1)


def count(store, table):
    with store.reading() as db:
        return db.execute(f"SELECT count(*) FROM {table}").get


@pytest.mark.parametrize("seed", range(3))
def test_every_lookup_agrees_with_reading_the_passages(store, seed):
    chance, seqs = random.Random(seed), []
    for _ in range(60):
        paragraphs = (" ".join(chance.sample(WORDS, 2) * 30) for _ in range(chance.choice([1, 1, 1, 9])))
        seqs += insert(store, "\n\n".join(paragraphs), namespace=chance.choice("aaaab"))
        if chance.random() < 0.2:
            with store.writing() as db:
                erasure.erase_records(db, [chance.choice(seqs)])
        if chance.random() < 0.1:
            keywords.merge(store)
        with store.reading() as db:
            query = """
                SELECT id, CAST(substr(CAST(text AS BLOB), start + 1, end - start) AS TEXT)
                FROM passages JOIN bodies USING (record) WHERE namespace = 1 ORDER BY id
            """
            texts = dict(db.execute(query))
            for term in ("crane", "4417", "harb*", "договор"):
                having = [id_ for id_, text in texts.items() if term.rstrip("*") in text]
                assert keywords.postings(db, 1, term) == ",".join(map(str, having))
                assert keywords.newest(db, 1, term, 3) == having[::-1][:3]
                assert keywords.some(db, 1, term, len(having) + 1) == having[::-1]
                assert len(set(keywords.some(db, 1, term, 3)) & set(having)) == min(3, len(having))
            assert keywords.postings(db, 1, "harb") == ""
    assert count(store, "keywords") > 12


def test_a_long_record_is_staged_in_its_own_commit_and_then_moved(store):
    after_commit = []
    store.on_queued = lambda _: after_commit.append(
        (count(store, "staged_keywords"), count(store, "keywords"))
    )
    insert(store, "\n\n".join(f"paragraph {n} " * 40 for n in range(30)))
    passages = count(store, "passages")
    assert after_commit == [(passages, 0)]
    assert (count(store, "staged_keywords"), count(store, "keywords")) == (0, passages)
