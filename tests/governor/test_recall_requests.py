"""When a request recalls, what comes with a fact, and how recalled text reads."""

import hashlib
import json
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from library_of_context import InvalidInput, LibraryOfContext
from library_of_context.governor.desk_store import DeskStore
from library_of_context.governor.recall.confidence import by_keywords
from library_of_context.governor.recall.query import Question
from library_of_context.text.dates import periods
from library_of_context.text.embedding import OnnxEmbedder
from support.folders import write

NOW = datetime.now(UTC)
TOOLS = [{"type": "function", "function": {"name": "get_weather", "parameters": {"type": "object"}}}]
FACTS = [
    "The boiler in the cellar was serviced by Hartmann and Sons.",
    "Glaciers carve valleys as they slide slowly downhill.",
    "The choir rehearses on the second floor of the town hall.",
    "Sourdough needs a lively starter and a long, cold rise.",
    "The nightly export writes to bucket_7f3 and then stops.",
    "Saturn has more known moons than any other planet.",
    "The ferry to the island runs twice a day in winter.",
    "A violin has four strings, tuned in fifths.",
]


class CrowdedEmbedder:
    """The default model with one direction added to every vector, so that all cosines are above 0.75."""

    name, dimensions = "crowded", 385

    def __init__(self):
        self._model = OnnxEmbedder()

    def embed(self, texts):
        return np.hstack([self._model.embed(texts), np.full((len(texts), 1), 1.8)])


def recalled(request):
    return [item.text for item in request.desk.recalled]


def sent(request):
    return "\n".join(message["content"] or "" for message in request.messages)


def say(library, thread, *texts, at=None):
    context = library.open_context_governor(thread, shared=True)
    for n, text in enumerate(texts):
        context.record(("user", "assistant")[n % 2], text, at=at and at + timedelta(minutes=n))
    return context


def ask(library, text, *, tools=None, **settings):
    assert library.flush()
    return library.open_context_governor("asking", **settings).preview(text, tools=tools)


@pytest.fixture(scope="module", params=["default", "another model", "keywords alone"])
def asking(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("facts")
    settings = {
        "embedder": CrowdedEmbedder() if request.param == "another model" else None,
        # Nothing listens on this socket, so nothing is embedded.
        "redis_url": f"unix://{folder}/absent" if request.param == "keywords alone" else "",
    }
    with LibraryOfContext(folder / "library.sqlite", **settings) as library:
        for fact in FACTS:
            library.add(fact)
        assert request.param == "keywords alone" or library.flush()
        yield library.open_context_governor("asking")


@pytest.mark.parametrize(
    "text", ["Who serviced the boiler?", "boiler serviced by whom", "The boiler needs a service."]
)
@pytest.mark.parametrize("tools", [None, TOOLS])
def test_good_evidence_is_recalled_whatever_the_wording_and_the_tools(asking, text, tools):
    assert FACTS[0] in recalled(asking.preview(text, tools=tools))


@pytest.mark.parametrize(
    "text", ["How do I renew my passport?", "Which tax form is due on the second of May?"]
)
def test_a_question_on_another_subject_recalls_nothing(asking, text):
    assert not recalled(asking.preview(text))


def test_a_rare_identifier_is_recalled_whatever_the_rest_means(asking):
    text = "Write a cheerful birthday poem for my aunt about kittens, roses, summer picnics and bucket_7f3."
    assert FACTS[4] in recalled(asking.preview(text))


def test_a_hit_says_how_sure_it_is(library):
    library.add(FACTS[0])
    assert library.flush()
    assert library.search("Who repaired the heating boiler?")[0].confidence > 0.5
    assert library.search("How do I renew my passport?")[0].confidence == 0


def test_a_model_that_knows_no_meaning_is_harmless(tmp_path):
    class Hashes:
        name, dimensions = "hashes", 32

        def embed(self, texts):
            return [[byte - 127.5 for byte in hashlib.sha256(text.encode()).digest()] for text in texts]

    with LibraryOfContext(tmp_path / "library.sqlite", embedder=Hashes()) as library:
        library.add(FACTS[0])
        assert FACTS[0] in recalled(ask(library, "Who serviced the boiler in the cellar?"))


def test_a_command_in_tool_work_recalls_a_record_but_not_turns_that_sound_like_it(library):
    context = library.open_context_governor("work", token_budget=3_000, recent_token_budget=200)
    context.record("user", "Go on.")
    for n in range(30):
        context.record("assistant", f"I would publish the website to the staging host, take {n}. " * 12)
        context.record("user", "Not yet.")
    call = {"id": "c", "type": "function", "function": {"name": "get_weather", "arguments": json.dumps({})}}
    context.commit({"role": "assistant", "content": None, "tool_calls": [call]})
    context.record("tool", {"role": "tool", "tool_call_id": "c", "content": "Sunny."})
    context.commit("It is sunny.")
    note = library.add("To publish the website to the staging host, connect to the VPN first.")
    assert library.flush()

    request = context.prepare("Publish the website to the staging host.", tools=TOOLS)

    assert recalled(request) == [note.text]


@pytest.mark.parametrize(
    ("fact", "text"),
    [
        ("My accountant is Wanjiru Kamau.", "Email the receipts to my accountant."),
        ("Mein Vermieter heißt Brandstätter.", "wie heißt mein Vermieter"),
    ],
)
def test_a_command_in_tool_work_recalls_an_old_turn_that_has_its_rare_word(library, fact, text):
    task = "Help me to find a dry day for the garden party, somewhere in the next three weeks."
    context = say(library, "work", task, "Gladly.", fact, "Noted.")
    for n in range(20):
        context.record("user", f"Look up day {n}." if n % 4 else task)
        call = {"id": f"c{n}", "type": "function", "function": {"name": "get_weather", "arguments": "{}"}}
        context.commit({"role": "assistant", "content": None, "tool_calls": [call]})
        context.record("tool", {"role": "tool", "tool_call_id": f"c{n}", "content": "Sunny. " * 30})
        context.commit("It is sunny.")
    assert library.flush()
    context = library.open_context_governor("work", token_budget=1_000)

    assert fact in recalled(context.prepare(text, tools=TOOLS))


def test_a_long_reply_exceeds_the_callers_share_only_if_recall_needs_no_room(library):
    reply = "Water the tomatoes early, and pinch out their side shoots. " * 30
    readings = [f"The water meter in flat {n} reads {n * 37} litres." for n in range(25)]
    for text in readings:
        library.add(text)
    say(library, "asking", "How do I grow tomatoes?", reply)
    shares = {"token_budget": 900, "recent_token_budget": 150, "recall_token_budget": 800}

    assert set(readings) <= set(recalled(ask(library, "What do the meters read?", **shares)))
    assert reply.strip() in sent(ask(library, "Shorter, please.", **shares))


def test_a_question_about_what_was_said_needs_less_evidence(library):
    say(library, "a", "I'm a vet in Ghent and I have two daughters.", "Nice to meet you.", *FACTS)

    assert "two daughters" in sent(ask(library, "What have I told you about my family?"))
    assert not recalled(ask(library, "Tell me who was the first emperor of Rome."))


@pytest.mark.parametrize(
    ("question", "others_waiting"),
    [("Who repairs our heating?", 0), ("Which heating engineer services the furnace each autumn?", 30)],
)
def test_a_new_record_is_recalled_before_indexing_reaches_it(path, tmp_path, question, others_waiting):
    with LibraryOfContext(path) as library:
        library.add(FACTS[1])
        assert library.flush()
    fact = "Our furnace and radiators are maintained by the plumber Okafor."

    # Nothing listens on this socket, so indexing stands still.
    with LibraryOfContext(path, redis_url=f"unix://{tmp_path}/absent") as library:
        library.add(fact)
        for n in range(others_waiting):
            library.add(f"Parcel {n} left the depot.")

        assert recalled(library.open_context_governor("asking").prepare(question)) == [fact]


def test_the_turns_before_a_follow_up_do_not_crowd_out_its_answer(library):
    for fact in FACTS:
        library.add(fact)
    context = library.open_context_governor("asking")
    context.record("user", "I need timetables for the trip. When does the bus to the island run?")
    context.record("assistant", "I have no timetable for a bus to the island, and I doubt that one runs.")
    assert context.flush()

    assert FACTS[6] in recalled(context.prepare("And the boat?"))


def test_keywords_alone_need_a_larger_share_in_a_larger_library():
    assert by_keywords(0.27, 0, passages=20) > 0 > by_keywords(0.27, 0, passages=2_000)
    assert by_keywords(0.4, 0, passages=1_000_000) > 0


@pytest.mark.parametrize(
    ("fact", "correction", "question"),
    [
        ("Ingrid keeps the spare key.", "Ingrid moved away, so Pavel has it.", "Who keeps the spare key?"),
        ("Our pet is a cat.", "Sadly she died, and we have adopted a puppy.", "What pet do we have?"),
    ],
)
def test_a_correction_comes_with_its_fact(library, fact, correction, question):
    say(library, "first", *FACTS[:4], fact, "Noted.", at=NOW - timedelta(days=30))
    say(library, "second", *FACTS[4:], correction, "Noted.", at=NOW - timedelta(days=3))

    text = sent(ask(library, question))

    assert -1 < text.find(fact) < text.find(correction)


def test_a_short_correction_is_found_whatever_was_said_just_before_it(library):
    pairs = [f"{first} {second}" for first in FACTS for second in FACTS if first != second]
    say(library, "first", "Go on.", pairs[0], "We rent a flat.", "Noted.", at=NOW - timedelta(days=30))
    correction = "We bought a house."
    say(library, "second", *pairs[1:-1], correction, "Noted.", at=NOW - timedelta(days=3))

    assert correction in recalled(ask(library, "Do we rent?"))


@pytest.mark.parametrize(
    ("before", "said", "question"),
    [
        (f"{FACTS[1]} {FACTS[3]} {FACTS[5]}", "I work as a nurse.", "What is my job?"),
        (f"{FACTS[2]} {FACTS[6]} Shall I say more about the ferry?", "I keep bees.", "Do I make honey?"),
        ("Do you want the invoice monthly or yearly?", "The second, please.", "How often am I billed?"),
    ],
)
def test_a_short_turn_is_found_by_its_meaning_or_by_the_question_that_it_answers(
    library, before, said, question
):
    say(library, "first", *FACTS[:7], before, said, "Noted.", at=NOW - timedelta(days=30))

    assert said in recalled(ask(library, question))


def test_a_few_help_pages_answer_in_other_words_than_the_customers(library, tmp_path):
    pages = {
        "Returns": "Items can be sent back within 30 days, if unused. The money goes back to your card.",
        "Passwords": "To reset your password, choose Forgot password on the sign-in page.",
        "Warranty": "Electronics carry a two-year guarantee against defects. Water damage is not covered.",
        "Newsletter": "We send offers on Thursdays. Use the link at the foot of any mail to unsubscribe.",
    }
    write(tmp_path / "help", {f"{title}.md": f"# {title}\n\n{text}\n" for title, text in pages.items()})
    library.ingest(tmp_path / "help")

    asked = [
        "How do I get a refund?",
        "login broken",
        "Will you repair it for free?",
        "How do I get fewer emails?",
    ]
    for question, text in zip(asked, pages.values(), strict=True):
        assert text in sent(request := ask(library, question)), question
        assert "meaning" in request.desk.recalled[0].why
        assert "session" not in request.desk.recalled[0].why
    assert not any(
        recalled(ask(library, text)) for text in ("Tell me a joke.", "Who are you?", "Why is it cold?")
    )


@pytest.mark.parametrize(
    ("reply", "said", "fact"),
    [
        ("Hello! Your order has shipped. How can I help you today?", "My boiler is cold.", 0),
        ("Hello! Your order has shipped. How can I help you today?", "ferry timetable", 6),
        ("Shall I look up when the choir rehearses?", "Yes, go ahead.", 2),
        ("Shall I look up when the choir rehearses?", "Ja, gerne doch.", 2),
    ],
)
def test_a_short_turn_is_read_with_the_question_before_it_unless_it_has_a_subject(library, reply, said, fact):
    for text in FACTS:
        library.add(text)
    context = say(library, "chat", "Hi, I placed an order last week.", reply)
    assert library.flush()

    assert FACTS[fact] in recalled(context.prepare(said))


THANKS = "Thanks, that worked well. My sister and I baked it last night, and we both loved the crust. " * 2
LOG = "".join(f"10:1{n}:22 WARN pool: connection {n} was idle for 300 s, closing\n" for n in range(9))


@pytest.mark.parametrize(
    "asked",
    [
        "Is there a boat to the island?",
        "And when do boats sail?",
        f"{THANKS}Sorry, I forgot, can you remind me: when do boats sail?",
        f"How often does the boat sail? Never mind this log:\n{LOG}",
    ],
)
def test_a_question_on_a_new_subject_is_not_lost_among_the_words_around_it(library, asked):
    for text in FACTS:
        library.add(text)
    kettle = "The Morrow K2 is our quietest kettle. It has a double wall, holds 1.5 litres and has no beep."
    context = say(library, "chat", "Which kettle is the quietest? My baby wakes at every noise.", kettle)
    assert library.flush()

    found = recalled(context.prepare(asked))
    assert FACTS[6] in found
    assert FACTS[0] not in found


def test_a_closing_question_with_no_subject_recalls_no_others_like_it(library):
    say(library, "old", "Any ideas?", "Try a new fuse.", "What do you think?", "It is the wiring.")

    assert recalled(ask(library, f"{THANKS}Any ideas? What do you think?")) == []


def test_a_message_whose_blocks_the_desk_shows_apart_is_not_recalled_too(library):
    rules = "<system-reminder>\nContents of /r/CLAUDE.md:\n\nThe parser keeps tabs.\n</system-reminder>"
    blocks = [{"type": "text", "text": text} for text in (rules, "Make the parser handle tabs in strings.")]
    context = library.open_context_governor("coding", format="anthropic")
    context.prepare({"role": "user", "content": blocks}, system_prompt="You are Claude Code.")
    context.commit("Done.")
    assert library.flush()

    assert recalled(context.prepare("Does the parser keep tabs?", system_prompt="You are Claude Code.")) == []


def test_facts_that_differ_in_a_number_are_all_kept_and_true_repeats_are_not(library):
    readings = [f"The water meter in flat {n} reads {n * 37} litres." for n in range(1, 7)]
    for text in [*readings, *[readings[0]] * 5]:
        library.add(text)

    texts = recalled(ask(library, "What do the water meters read?"))

    assert set(texts) == set(readings)
    assert texts.count(readings[0]) <= 2


def test_threads_are_kept_apart_and_gaps_are_marked(library):
    at = datetime(2025, 5, 6, 12, tzinfo=UTC)
    say(library, "a", "Plan the garden party.", "Shall I cancel the garden party?", at=at)
    say(library, "b", "Is the garden party catered?", *FACTS[1:], "Yes, order for the garden party.", at=at)

    lines = sent(ask(library, "Did I cancel the garden party?", timezone="UTC")).splitlines()

    assert lines[2:9] == [
        "[A conversation]",
        "2025-05-06",
        "user: Plan the garden party.",
        "assistant: Shall I cancel the garden party?",
        "[A conversation]",
        "2025-05-06",
        "user: Is the garden party catered?",
    ]
    assert "..." in lines[9 : lines.index("user: Yes, order for the garden party.")]


def test_ids_are_shown_only_to_a_model_that_can_read_them(library):
    record, question = library.add(FACTS[0]), "Who serviced the boiler?"
    tools = library.open_context_governor("asking").paging_tools
    assert record.id not in sent(ask(library, question))
    assert record.id in sent(ask(library, question, tools=tools))


def test_dates_are_in_the_governors_zone_and_stay_so_for_another_process(library):
    say(library, "old", FACTS[0], at=datetime(2025, 1, 31, 20, tzinfo=UTC))
    assert library.flush()
    first = library.open_context_governor("asking", timezone="Asia/Tokyo").prepare("Who serviced the boiler?")
    library.engine.desks = DeskStore()
    context = library.open_context_governor("asking", timezone="America/Lima")
    context.commit("Hartmann.")

    assert "2025-02-01" in sent(first)
    assert sent(context.prepare("Thanks.")).startswith(sent(first))


def test_yesterday_is_the_users_yesterday(library):
    midnight = datetime.now(ZoneInfo("Pacific/Kiritimati")).replace(hour=0, minute=0)
    say(library, "a", FACTS[0], at=midnight - timedelta(hours=23))
    say(library, "b", FACTS[1], at=midnight - timedelta(hours=25))

    assert (
        recalled(ask(library, "What did we discuss yesterday?", timezone="Pacific/Kiritimati")) == FACTS[:1]
    )


@pytest.mark.parametrize("zone", ["Mars/Olympus", "", "../etc/passwd", "Europe", 2])
def test_an_unknown_zone_is_refused(library, zone):
    with pytest.raises(InvalidInput, match="IANA"):
        library.open_context_governor("t", timezone=zone)


@pytest.mark.parametrize(
    ("question", "wanted", "unwanted"),
    [
        ("Where did we leave off?", "printer", "nurse"),
        ("Let's pick up where we left off.", "printer", "nurse"),
        ("What did we go over in our last chat?", "printer", "nurse"),
        ("remind me what we discussed last time", "printer", "nurse"),
        ("What did we talk about a couple of weeks ago?", "nurse", "printer"),
        ("What do you know about me?", "nurse", "Night shifts"),
    ],
)
def test_a_question_about_the_past_itself_is_answered(library, question, wanted, unwanted):
    say(library, "a", "I work as a nurse in Tartu.", "Night shifts are hard.", at=NOW - timedelta(days=16))
    say(library, "b", "The printer jams on thick paper.", "Try the rear tray.", at=NOW - timedelta(days=1))
    context = library.open_context_governor("asking")
    context.record("user", "Hello again")
    context.record("assistant", "Hello!")

    text = sent(ask(library, question))

    assert wanted in text
    assert unwanted not in text


@pytest.mark.parametrize(
    "text",
    [
        "Can you tell me?",
        "Did it work?",
        "What about Friday?",
        "What did we say about tax last time?",
        "Continue from where you left off.",
        "Resume the last upload.",
    ],
)
def test_other_questions_are_not_taken_for_ones_about_the_past(text):
    assert Question.of(text, NOW).about == "subject"


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("a couple of weeks ago", 16, 5),
        ("a few days back", 4, 9),
        ("the day before yesterday", 2, 1),
        ("in the last 3 days", 2, 5),
        ("a fortnight ago", 14, 3),
    ],
)
def test_loose_times_are_read(text, inside, outside):
    ((start, end),) = periods(text, NOW)
    assert start <= NOW - timedelta(days=inside) < end
    assert not start <= NOW - timedelta(days=outside) < end
