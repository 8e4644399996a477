"""What is found, and why."""

import random
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from library_of_context import LibraryOfContext
from library_of_context.core.ids import new_id
from library_of_context.core.records import Passage, Record
from library_of_context.governor.recall import candidates, duplicates
from library_of_context.governor.recall.flat_index import QUANTISED_FROM_ROWS, FlatIndex
from library_of_context.governor.recall.query import Ranked
from library_of_context.store import namespaces, records
from library_of_context.text.dates import periods

SUBJECTS = "garden violin invoice bicycle novel kitchen museum harbour pottery glacier".split()
REMARKS = ("needs more thought", "was lovely", "came up at lunch", "is on my list", "took all afternoon")


def chat(context, turns, at=None):
    chance = random.Random(turns)
    for n in range(turns):
        first, second = chance.sample(SUBJECTS, 2)
        text = f"The {first} {chance.choice(REMARKS)}, and the {second} {chance.choice(REMARKS)}."
        context.record("assistant" if n % 2 else "user", text, at=at)


def recalled(request):
    return [item.text for item in request.desk.recalled]


@pytest.fixture
def context(library):
    return library.open_context_governor("thread", token_budget=600, recent_token_budget=120)


def test_a_changed_figure_is_shown_with_the_old_one_dated_and_in_order(context):
    context.record("user", "The port is 8000", at="2025-03-01T12:00Z")
    chat(context, 40, at="2025-03-20T12:00Z")
    context.record("user", "About the port: we moved it to 9000", at="2025-04-02T12:00Z")
    chat(context, 40, at="2025-05-01T12:00Z")
    assert context.flush()

    sent = "\n".join(message["content"] for message in context.prepare("Which port do we use?").messages)

    places = [sent.index(text) for text in ("2025-03-01", "is 8000", "2025-04-02", "to 9000")]
    assert places == sorted(places)


@pytest.mark.parametrize(("query", "month"), [("in March 2024", 3), ("on 9 June 2024", 6), ("2024-09", 9)])
def test_a_time_in_the_question_favours_records_from_then(library, context, query, month):
    for when, dish in ((3, "ramen"), (6, "tacos"), (9, "goulash"), (12, "paella")):
        context.record("user", f"For dinner I cooked {dish}.", at=datetime(2024, when, 9, 12, tzinfo=UTC))
    assert context.flush()

    best = library.search(f"What did I cook {query}?", thread_id="thread")[0]

    assert best.at.month == month
    assert best.why["time"] > 0


def test_a_weekday_is_counted_back_from_now(library, context):
    now = datetime.now().astimezone()
    for days in range(1, 21):
        context.record("user", f"I ran {days} laps.", at=now - timedelta(days=days))
    assert context.flush()
    then = now - timedelta(days=3)

    best = library.search(f"How far did I run last {then:%A}?", thread_id="thread")[0]

    assert best.text == "I ran 3 laps."


@pytest.mark.parametrize("text", ["May I ask?", "We march on", "port 2024", "on 31 February 2024 at 99:99"])
def test_words_that_only_look_like_times_raise_nothing_and_name_no_day(text):
    found = periods(text, datetime(2025, 6, 1, tzinfo=UTC))
    assert all(end - start > timedelta(days=27) for start, end in found)
    assert not found or "February" in text


def test_a_follow_up_is_understood_with_the_turns_before_it(context):
    context.record("user", "The staging database is called heron.", at="2025-01-01T12:00Z")
    chat(context, 60, at="2025-02-01T12:00Z")
    context.record("user", "The production database is called osprey.", at="2025-03-01T12:00Z")
    chat(context, 60, at="2025-04-01T12:00Z")
    assert context.flush()
    assert "The production database is called osprey." not in recalled(context.preview("And the other one?"))
    context.record("user", "What is the staging database called?")
    context.record("assistant", "It is heron.")

    assert "The production database is called osprey." in recalled(context.prepare("And the other one?"))


def test_small_talk_recalls_nothing(context):
    chat(context, 80)
    assert context.flush()
    assert recalled(context.preview("What about the violin?"))
    assert not recalled(context.preview("Thanks!"))


TEXTS = {
    "camel": "The crash is in parseConfig when the file is empty.",
    "snake": "Set max_retry_count to five.",
    "path": "See src/billing/ledger.py for the rounding.",
    "code": "The upload failed with ERR-4417.",
    "near code": "The upload failed with ERR-4418.",
    "chinese": "我们周五迁移数据库",
    "japanese": "来週の会議は東京で行います",
    "thai": "พรุ่งนี้เราจะย้ายฐานข้อมูล",
    "accents": "Le café de Gérard ferme à minuit.",
    "russian": "Мы отправили договоры вчера.",
    "hindi": "कल हम दिल्ली जाएंगे",
}


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("parseConfig", "camel"),
        ("parse config", "camel"),
        ("max_retry_count", "snake"),
        ("retry", "snake"),
        ("src/billing/ledger.py", "path"),
        ("ledger.py", "path"),
        ("ERR-4417", "code"),
        ("4418", "near code"),
        ("迁移", "chinese"),
        ("数据库", "chinese"),
        ("東京", "japanese"),
        ("ฐานข้อมูล", "thai"),
        ("cafe gerard", "accents"),
        ("ДОГОВОР", "russian"),
        ("दिल्ली", "hindi"),
    ],
)
def test_identifiers_and_any_script_are_found_with_no_vectors(tmp_path, query, wanted):
    # Nothing listens on this socket, so nothing is embedded.
    with LibraryOfContext(tmp_path / "library.sqlite", redis_url=f"unix://{tmp_path}/absent") as library:
        for text in TEXTS.values():
            library.add(text)
        best = library.search(query)[0]
    assert best.text == TEXTS[wanted]
    assert "meaning" not in best.why


def test_a_word_is_found_in_records_added_after_it_was_first_sought(library):
    library.add("Мы отправили договоры вчера.")
    library.search("договор")
    later = library.add("Договорённость достигнута.")
    assert next(hit for hit in library.search("договор") if hit.id == later.id).why["keywords"] > 0


def test_near_duplicates_do_not_crowd_out_other_passages(library, context):
    library.add("Backups fail because the nightly job lost its credentials.")
    for night in range(300):
        library.add(f"The nightly backup job failed with status {night}.")
    assert library.flush()

    texts = recalled(context.prepare("Why does the nightly backup job fail?"))

    assert "Backups fail because the nightly job lost its credentials." in texts
    assert "The nightly backup job failed with status 299." in texts


def test_a_hit_says_why_it_ranked(library):
    library.add("The physician prescribed antibiotics.")
    library.add("The quarterly invoice is overdue.")
    assert library.flush()

    by_meaning, by_word = library.search("doctor medicine")[0], library.search("invoice")[0]

    assert max(by_meaning.why, key=by_meaning.why.get) in ("meaning", "session")
    assert "keywords" not in by_meaning.why
    assert by_word.why["keywords"] > 0
    assert sum(by_word.why.values()) == pytest.approx(by_word.score, abs=0.05)


def unit_vectors(count, dimensions):
    vectors = np.random.default_rng(7).normal(size=(count, dimensions)).astype(np.float32)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.mark.parametrize(("quantised", "error"), [(False, 0), (True, 0.002)])
def test_a_flat_index_finds_the_nearest_visible_rows_and_gives_their_vectors_back(quantised, error):
    vectors, index = unit_vectors(500, 384), FlatIndex(384, quantised=quantised)
    rows = np.arange(500)[::-1] * 2
    index.add(rows, vectors)
    visible = np.arange(1_000) % 4 == 0

    found = index.nearest(vectors[1], 10, visible)
    given, held = index.vectors(np.array([rows[1], 1]))

    assert found[0] == rows[1]
    assert visible[found].all()
    assert held.tolist() == [True, False]
    assert index.products(vectors[1], np.array([rows[1], 1])) == pytest.approx([1, 0], abs=0.01)
    assert np.abs(given - [vectors[1], np.zeros(384)]).max() <= error


class NumberedEmbedder:
    """Gives "n7" and "number 7" the same random vector, so that a large library is quick to make."""

    name, dimensions = "numbered", 64
    vectors = unit_vectors(QUANTISED_FROM_ROWS + 100, 64)

    def embed(self, texts):
        return self.vectors[[int(text.split()[-1].lstrip("n")) for text in texts]]


def test_a_library_too_large_to_rank_whole_finds_by_meaning_within_filters(tmp_path, monkeypatch):
    with LibraryOfContext(tmp_path / "library.sqlite", embedder=NumberedEmbedder()) as library:
        with library.engine.store.writing() as db:
            for n in range(QUANTISED_FROM_ROWS + 100):
                labels = ("rare:yes",) if n == 17 else ()
                record = Record(id=new_id(), text=f"n{n}", at=datetime.now(UTC), labels=labels)
                records.insert(db, namespaces.ensure(db, "default"), records.draft(record))
        assert library.flush()

        assert library.search("number 12345")[0].text == "n12345"
        assert [hit.text for hit in library.search("number 12345", labels=["rare:yes"])] == ["n17"]
        assert "n12345" in recalled(library.open_context_governor("t").preview("Where is number 12345"))

        hits = library.search("n77 or number 12345")
        monkeypatch.setattr(candidates, "TWO_THREADS_FROM", QUANTISED_FROM_ROWS)
        assert library.search("n77 or number 12345") == hits
        assert {"n77", "n12345"} <= {hit.text for hit in hits}


def test_a_system_prompt_that_always_changes_does_not_crowd_recall_out(library):
    context = library.open_context_governor("clock", token_budget=700)
    context.record("user", "The harbour office is being gutted on 14 March.")
    for minute in range(30):
        context.prepare(f"Thanks. Remark {minute} is on the rain.", system_prompt=f"It is 12:{minute:02}.")
        context.commit("Umbrellas are by the door, next to the boots.")

    request = context.prepare("When is the harbour office being gutted?", system_prompt="It is 13:00.")

    assert request.desk.laid == "system_prompt"
    assert any("14 March" in item.text for item in request.desk.recalled)


def test_repeats_are_found_among_logs_that_share_their_longest_words(monkeypatch):
    chance = random.Random(1)
    prefix = "com.example.InvoiceSettlementController /var/lib/billing/releases/current"
    lines = [
        " ".join([prefix, *("".join(chance.choices("abcdefgh", k=6)) for _ in range(12))]) for _ in range(500)
    ]
    compared, alike = [], duplicates._alike
    monkeypatch.setattr(duplicates, "_alike", lambda *sets: compared.append(1) or alike(*sets))
    found = duplicates.DuplicateFilter()

    for n, text in enumerate(f"{line} {ending}" for ending in ("ok", "bad", "late") for line in lines):
        found.add(Ranked(Passage(str(n), 0, len(text), text, n, "tool", n), 0, []))

    assert (len(found.kept), len(found.repeats)) == (1_000, 500)
    assert len(compared) < 10 * 1_500
