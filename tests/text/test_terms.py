"""Which texts share search terms, and which text is not indexed."""

import base64
import hashlib
import json
import random
import shutil
import textwrap
from contextlib import closing

import apsw
import pytest

from library_of_context import LibraryOfContext
from library_of_context.text.encoded import without_encoded
from library_of_context.text.passages import cut_passages
from library_of_context.text.terms import terms
from support import specimen

PICTURE = random.Random(1).randbytes(3_001)
BASE64 = base64.b64encode(PICTURE).decode()
LINES = textwrap.wrap(BASE64, 76)


@pytest.mark.parametrize("stored", ["v3.14.2", "V3.14.2", "3.14.2", "app-v3.14.2.zip", "pkg@3.14.2-rc1"])
def test_a_version_is_found_with_or_without_its_v(stored):
    for asked in ("3.14.2", "v3.14.2", "3.14"):
        assert terms(asked) <= terms(stored)
    assert not terms("3.2.14") <= terms(stored)


def test_only_a_versions_own_v_is_dropped():
    assert terms("2") <= terms("v2")
    assert "dev3" in terms("dev3.1")


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_words_inside_escaped_json_are_found(depth):
    text = stored = 'failed\ntimeout\tretrying "café" 数据库 Договор 𠮷 C:\\new\\table.txt'
    for _ in range(depth):
        stored = json.dumps({"body": stored})

    assert terms(text) <= terms(stored)


def test_slashes_that_json_escaped_and_broken_escapes():
    assert terms("src/billing.py") <= terms(r"src\/billing.py")
    assert terms("lone end") <= terms(r"\ud83dlone \u12 end\\")


ARABIC = [
    "كتاب الكتاب والكتاب بالكتاب للكتاب كتابه كتابها وكتابي كِتَابٌ",
    "سيارة السيارة سيارتي بسيارتي سيارات والسيارات سياره",
    "معلم المعلمون للمعلمين معلمات معلما",
    "اشتراك الاشتراك اشتراكي اشتراكات لاشتراكنا",
    "وزير الوزير للوزير",
    "إلغاء الإلغاء الغاء",
    "٢٠٢٥ 2025",
]


@pytest.mark.parametrize("forms", ARABIC)
def test_the_forms_of_an_arabic_word_share_a_term_that_no_other_word_has(forms):
    assert set.intersection(*map(terms, forms.split()))
    assert not terms(forms) & terms(" ".join(other for other in ARABIC if other != forms))


ENCODED = {
    "one line": BASE64,
    "for URLs": base64.urlsafe_b64encode(PICTURE).decode(),
    "hex": PICTURE.hex(),
    "wrapped": "\r\n".join(LINES),
    "wrapped in JSON": "\\n".join(LINES).replace("/", "\\/"),
    "quoted in code": '"\n    "'.join(LINES),
    "numbered": "".join(f"{line}\n{n:6}→" for n, line in enumerate(LINES[:-1])) + LINES[-1],
}


@pytest.mark.parametrize("data", ENCODED.values(), ids=ENCODED)
def test_encoded_data_is_in_no_passage(data):
    text = f"The logo: {data}\nThanks".encode()

    assert [text[a:b] for a, b in cut_passages(text)] == [b"The logo: ", b"\nThanks"]


def test_a_data_url_is_encoded_however_short():
    assert without_encoded(f"![logo](data:image/png;base64,{BASE64[:100]})") == (
        "![logo](data:image/png;base64, )"
    )


KEPT = {
    "public key": f"ssh-rsa {BASE64[:716]} me@laptop " + "and more " * 20,
    "hashes": "\n".join(hashlib.sha256(bytes(n)).hexdigest() for n in range(40)),
    "paths": "\n".join(f"src/main/java/com/example/billing/invoices/exports/v2/Writer{n}" for n in range(40)),
    "escaped Chinese": "\\u65E0\\u6CD5" * 200,
}


@pytest.mark.parametrize("text", KEPT.values(), ids=KEPT)
def test_what_someone_may_ask_for_is_not_taken_for_encoded_data(text):
    assert without_encoded(text) == text


def test_a_pasted_picture_is_stored_and_never_found(library):
    record = library.add(f"Our new logo: {BASE64} The colour is teal.")
    assert library.flush()

    found = [hit.text for query in ("logo", "teal", BASE64[1000:1100]) for hit in library.search(query)]

    assert BASE64 in library.read(record.id).text
    assert {text.strip() for text in found} == {"Our new logo:", "The colour is teal."}


def test_a_library_of_format_1_gets_the_new_terms_and_loses_encoded_passages(path):
    shutil.copy(specimen.RELEASED / "format_1.db", path)
    text = f"Release v7.31.5 has the logo {BASE64} in teal."
    with closing(apsw.Connection(str(path))) as db:
        space = db.execute("SELECT id FROM namespaces WHERE name = 'ferry'").get
        add = "INSERT INTO records (id, namespace, kind, at) VALUES ('old', ?, 'text', 0) RETURNING seq"
        seq = db.execute(add, (space,)).get
        db.execute("INSERT INTO bodies (record, text) VALUES (?, ?)", (seq, text))
        for start in range(0, len(text), 800):
            span = (seq, space, start, min(start + 800, len(text)))
            db.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, 0, 1)", span)
            db.execute(
                "INSERT INTO keywords (rowid, terms) VALUES (last_insert_rowid(), ?)", (f"{space}_v7",)
            )

    with LibraryOfContext(path, namespace="ferry") as library:
        assert library.flush()
        best = library.search("7.31.5")[0]

    assert best.text.startswith("Release v7.31.5 has the logo")
    assert best.why["keywords"] > 0
    with closing(apsw.Connection(str(path))) as db:
        left = db.execute(
            "SELECT start, end FROM passages JOIN vectors ON passage = id WHERE record = ?", (seq,)
        )
        assert [text[a:b] for a, b in left] == ["Release v7.31.5 has the logo ", " in teal."]
