"""The benchmark on public data sets, with tiny files in their formats and a mock for the model."""

import gzip
import importlib
import json
import zipfile
from pathlib import Path

import pytest

from support.mock_provider import Reply, providing

FACT = "I adopted a tortoise and named her Biscuit."
CHATTER = [f"Shelf {n} of the pantry holds {n + 2} jars, and needs dusting." for n in range(60)]


def said(session, texts):
    return [
        {"speaker": "Bo" if n % 2 else "Ann", "dia_id": f"D{session}:{n + 1}", "text": text}
        for n, text in enumerate(texts)
    ]


TALK = {
    "speaker_a": "Ann",
    "speaker_b": "Bo",
    "session_10_date_time": "9:05 am on 2 June, 2023",
    "session_10": said(10, CHATTER),
    "session_2_date_time": "1:56 pm on 8 May, 2023",
    "session_2": said(2, [FACT, "Lovely!"]),
    "session_11_date_time": "9:05 am on 3 June, 2023",
}
ASKED = "What is the name of the tortoise?"
QA = [
    {"question": ASKED, "answer": "Biscuit", "evidence": ["D2:1"], "category": 4},
    {"question": "Who won the regatta?", "answer": 7, "evidence": ["D10:9; D10:60"], "category": 1},
    {"question": "Why a parrot?", "adversarial_answer": "None", "evidence": ["D2:1"], "category": 5},
    {"question": "Mislabelled?", "answer": "Yes", "evidence": ["D"], "category": 2},
]
ITEM = {
    "question_id": "1",
    "question_type": "single-session-user",
    "question": ASKED,
    "question_date": "2023/07/01 (Sat) 10:00",
    "answer": "Biscuit",
    "answer_session_ids": ["pets"],
    "haystack_dates": ["2023/06/02 (Fri) 09:05", "2023/05/08 (Mon) 13:56"],
    "haystack_session_ids": ["pantry", "pets"],
    "haystack_sessions": [
        [{"role": "assistant" if n % 2 else "user", "content": text} for n, text in enumerate(CHATTER)],
        [{"role": "user", "content": FACT, "has_answer": True}, {"role": "assistant", "content": ""}],
    ],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("datasets")
    (folder / "locomo10.json").write_text(json.dumps([{"sample_id": "1", "conversation": TALK, "qa": QA}]))
    with zipfile.ZipFile(folder / "locomo.zip", "w") as archive:
        archive.writestr("data/1.json", json.dumps(TALK | {"qa": QA}))
    items = json.dumps([ITEM, ITEM | {"question_id": "2_abs"}])
    (folder / "longmemeval_s.json.gz").write_bytes(gzip.compress(items.encode()))
    (folder / "other.json").write_text('[{"role": "user"}]')
    return folder


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])

    def run(name, *flags):
        main = importlib.import_module("benchmarks.evidence").main
        main([str(folder / name), "--folder", str(folder), "--budget", "500", *flags])
        return json.loads((folder / "evidence.json").read_text())["rows"]

    return run


@pytest.mark.parametrize("name", ["locomo10.json", "locomo.zip"])
def test_locomo_is_scored_beside_trimming(run, name):
    rows = run(name, "--agent")

    assert list(rows) == ["multi-hop", "single-hop", "all"]
    assert rows["single-hop"] == {"Questions": 1, "Evidence": 1, "Trimming": 0, "all@5": 1}
    assert (rows["multi-hop"]["Evidence"], rows["multi-hop"]["Trimming"]) == (0.5, 0.5)


def reader(prompt):
    """Answers from what it is shown, and grades by the answer's words."""
    if prompt.body["model"] == "judge":
        return Reply("Right." if "Answer: Biscuit" in prompt.text else "**Wrong**")
    return Reply("Biscuit" if "Biscuit" in prompt.text else "I do not know.")


@pytest.mark.parametrize(("window", "whole"), [(10_000, 1), (700, 0)])
def test_answers_are_graded_for_three_requests_and_paid_for_once(run, monkeypatch, window, whole):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with providing(reader, window_tokens=window) as provider:
        flags = ["--endpoint", f"{provider.url}/v1", "--model", "reader", "--judge", "judge"]
        row = run("longmemeval_s.json.gz", *flags)["all"]
        calls = len(provider.prompts)
        assert run("longmemeval_s.json.gz", *flags)["all"] == row

    assert len(provider.prompts) == calls
    assert row == {"Questions": 1, "Evidence": 1, "Trimming": 0, "all@5": 1} | {
        "Right: ours": 1,
        "Right: trimming": 0,
        "Right: whole": whole,
        "Whole refused": 1 - whole,
    }


@pytest.mark.parametrize(("name", "cause"), [("other.json", "neither LoCoMo"), ("absent", "cannot be read")])
def test_a_wrong_file_is_named(run, name, cause):
    with pytest.raises(SystemExit, match=cause):
        run(name)
