"""Words go into requests by every way. After each kind of erasure, nothing that shows the past has them."""

from datetime import UTC, datetime

import pytest
from starlette.testclient import TestClient

from library_of_context.interfaces.ui.app import create_app
from support.dialects import chat, governor, open_library, reply, results

IN_FILE = {"zqdocumentx", "zqheadingx"}
SHARED = {"zqnotex", "zqsourcex", "zqhandoffx", "zqauthorx", "zqtextx", "zqlabelx"}
IN_EVENTS = {"zqturnx", "zqcallx", "zqresultx", "zqreplyx", "zqrulex"}
UNRECORDED = {"zqpromptx", "zqtoolx", "zqephemeralx", "zqfocusx"}
PLANTED = IN_FILE | SHARED | IN_EVENTS | UNRECORDED


def plant(library, file):
    """Returns the ids of the records."""
    file.write_text("# Tanks zqheadingx\n\nA zebrafish needs the plant zqdocumentx in its tank.")
    library.ingest(file)
    library.note("Feed with zqnotex.", source="zqsourcex", basis="verified", category="decision")
    library.handoff(done="Cleaned zqhandoffx.", author="zqauthorx")
    library.add("Each zebrafish tank has the filter zqtextx.", labels=["kind:zqlabelx"])
    context = governor(library, budget=3_000, brief=True)
    context.protect("Never say zqrulex.")
    tools = [{"type": "function", "function": {"name": "zqtoolx"}}]
    question = "What does a zebrafish need in its tank?"
    context.prepare(question, system_prompt="Serve zqpromptx.", tools=tools, ephemeral="Page zqephemeralx.")
    context.commit("Let me see.")
    context.prepare("I am zqturnx.", focus="zqfocusx")
    context.commit(reply("openai", "Looking, zqreplyx.", [("first", {"path": "zqcallx.py"})]))
    context.prepare(results("openai", ("first", "Found zqresultx.")))
    context.commit("Done.")
    # A program pastes parts of what it has read.
    pasted = "Mind zqdocumentx, zqnotex and zqturnx."
    context.prepare("And now?", system_prompt=pasted, ephemeral=pasted)
    context.commit("Nothing.")
    chat(context, 2)
    return [record.id for record in library.gather(thread_id="thread", limit=100)]


def words_shown(library, path, ids):
    """In past requests, reasons, the view's pages, an export and the library's files."""
    context = governor(library)
    numbers = [each.number for each in context.requests()]
    pages = ["", "notes", "brief", "namespaces", "search", "search?q=zebrafish", "events?thread=thread"]
    pages += [f"{page}?thread=thread&request={n}" for n in numbers for page in ("thread", "request.json")]
    pages += [f"{page}={id_}&thread=thread" for id_ in ids for page in ("record?id", "thread?why")]
    view = TestClient(create_app(library, "secret"), base_url="http://127.0.0.1/secret/")
    answers = [view.get(page) for page in pages]
    assert {answer.status_code for answer in answers} <= {200, 404}
    library.export(path.with_name(f"{path.name}.jsonl"))
    texts = [repr(context.request(n)) for n in numbers] + [answer.text for answer in answers]
    texts += [
        each.read_bytes().decode("latin-1") for each in path.parent.glob(f"{path.name}*") if each.is_file()
    ]
    return {word for word in PLANTED for text in texts if word in text}


@pytest.mark.parametrize("selector", ["ids", "paths", "threads", "before", "everything", "kinds"])
def test_erased_words_show_nowhere_and_the_others_stay(path, tmp_path_factory, selector):
    file = tmp_path_factory.mktemp("documents") / "tanks.md"
    with open_library(path) as library:
        ids = plant(library, file)
        arguments, going = {
            "ids": ({"ids": ids, "thread_id": "thread"}, IN_FILE | SHARED | IN_EVENTS),
            "paths": ({"paths": [file]}, IN_FILE),
            "threads": ({"threads": ["thread"]}, IN_EVENTS | UNRECORDED),
            "before": ({"before": datetime.now(UTC)}, PLANTED),
            "everything": ({"everything": True}, PLANTED),
            "kinds": ({"everything": True, "kinds": ["note"]}, {"zqnotex", "zqsourcex"}),
        }[selector]
        library.forget(**arguments)
        # Of a focus, only a hash is ever stored.
        assert words_shown(library, path, ids) == PLANTED - going - {"zqfocusx"}
