"""Parts join back to their text, end at its breaks, and know where they lie."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from library_of_context.text.documents import Document, cut

LONGEST = 1500


def parts_of(text, format="txt"):
    parts = cut(Document(text, format))
    assert "".join(part.text for part in parts) == text
    assert all(0 < len(part.text) <= LONGEST for part in parts)
    return parts


def prose(seed, sentences):
    pick = random.Random(seed)
    words = "harbour crane tide ledger cargo berth pilot manifest quay tonnage".split()
    return " ".join(" ".join(pick.choices(words, k=8)).capitalize() + "." for _ in range(sentences))


PIECES = ["\n", "\n\n", "# ", "## A\n", "```\n", "| a |\n|---|\n", '"', ",", ". ", "。", "e\u0301", "===\n"]
TEXTS = st.lists(st.tuples(st.sampled_from(PIECES) | st.text(max_size=8), st.sampled_from([1, 1, 30, 700])))


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(TEXTS, st.sampled_from(["txt", "markdown", "csv", "py"]))
def test_parts_join_back_and_know_their_lines(pieces, format):
    text, at = "".join(piece * times for piece, times in pieces), 0
    for part in parts_of(text, format):
        last = at + len(part.text) - 1
        assert part.lines == (text.count("\n", 0, at) + 1, text.count("\n", 0, last) + 1)
        at = last + 1


def test_code_keeps_its_newlines_and_indentation():
    code = "".join(f"# Step {n}\ndef step_{n}(x):\n    y = x + {n}\n\n\treturn y\n\n\n" for n in range(200))
    parts = parts_of(code, "py")
    assert len(parts) > 5
    assert all(part.text.startswith("# Step") and part.headings == () for part in parts)


@pytest.mark.parametrize("stop", ["", "。"])
def test_chinese_with_no_spaces_becomes_many_parts(stop):
    parts = parts_of((f"港口的起重机每天清晨开始装卸货物{stop}" * 6000)[:90_000])
    assert 60 <= len(parts) <= 120
    assert all(part.text.endswith(stop) for part in parts[:-1])


def test_a_part_knows_the_headings_over_it():
    text = (
        f"---\n# not: a heading\n---\n# Port\n\n## Cranes ##\n\n{prose(1, 20)}\n\n"
        f"```sh\n# a comment\n\nlift\n```\n\n### C#\n\n{prose(2, 20)}\n\nTides\n-----\n\n{prose(3, 40)}\n"
    )
    trails = list(dict.fromkeys(part.headings for part in parts_of(text, "markdown")))
    assert trails == [("Port", "Cranes"), ("Port", "Cranes", "C#"), ("Port", "Tides")]


def test_a_heading_stays_with_a_long_paragraph():
    first, *rest = parts_of(f"# The harbour and all of its cranes\n\n{prose(1, 90)}", "markdown")
    assert first.text.endswith(". ")
    assert {part.headings for part in rest} == {first.headings}


def test_paragraphs_and_listings_that_fit_stay_whole():
    blocks = [prose(n, 2 + n % 15) for n in range(40)]
    blocks[20] = "```\n" + "\n\n".join(prose(n, 1) for n in range(20)) + "\n```"
    parts = parts_of("\n\n".join(blocks), "markdown")
    assert len(parts) < len(blocks)
    assert all(any(block in part.text for part in parts) for block in blocks)


@pytest.mark.parametrize("between", ["\n\n", "\n", " "])
def test_an_edit_leaves_distant_parts_as_they_were(between):
    blocks = [prose(n, 2) for n in range(600)]
    before = {part.text for part in parts_of(between.join(blocks))}
    for at in (0, 100, 300):
        edited = between.join([*blocks[:at], prose(-1000, 5), *blocks[at:]])
        assert len({part.text for part in parts_of(edited)} - before) <= 4


@pytest.mark.parametrize(
    ("format", "above", "header", "row"),
    [
        ("csv", "", "ship,note", '{},"two\nlines, and ""more"" of them"'),
        ("csv", "Arrivals;;\n\n", "ship;berth;tons", "{};north;1,5"),
        ("tsv", "", "ship\ttons", "{}\t12"),
        ("markdown", "Arrivals\n\n", "| ship | tons |", "| {} | 12 |"),
    ],
)
def test_a_tables_later_parts_carry_its_header(format, above, header, row):
    rule = "|---|--:|\n" if format == "markdown" else ""
    rows = "".join(row.format(f"ship{n}") + "\n" for n in range(600))
    parts = parts_of(f"{above}{header}\n{rule}{rows}", format)
    later = [part for part in parts if header not in part.text and "ship" in part.text]
    assert parts[0].table_header is None
    assert {part.table_header for part in later} == {header}
    assert all(part.text.lstrip("| ").startswith("ship") for part in later)


@pytest.mark.parametrize("format", ["markdown", "csv"])
@pytest.mark.parametrize("unit", ["x", "\n", " ", "# h\n", "|", "`", '"', "-", "a|\n", "\u0301"])
def test_monotonous_text_still_makes_parts_of_a_useful_size(unit, format):
    text = unit * (100_000 // len(unit))
    assert len(parts_of(text, format)) < len(text) / 250
