"""Loading a folder, and keeping up with it."""

import hashlib
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from library_of_context import InvalidInput, LibraryOfContext, NotFound
from support.folders import current_parts, file_permissions_enforced, label, log_of, notes, text_of, write
from support.indexing import WordEmbedder


@pytest.fixture
def embedder():
    return WordEmbedder(dimensions=64)


@pytest.fixture
def library(tmp_path, embedder):
    with LibraryOfContext(tmp_path / "library.sqlite", embedder=embedder) as opened:
        yield opened


@pytest.fixture
def folder(tmp_path):
    files = {"terms.md": "# Fees\n\nThe retainer is 4,200 euros.\n", "sub/plan.txt": "Ship in March.\n"}
    return write(tmp_path / "docs", files)


def test_parts_carry_their_source_and_their_file_its_hash(library, folder):
    report = library.ingest(folder, labels=["client:acme"])

    assert (report.new, report.seen, report.parts) == (["sub/plan.txt", "terms.md"], 2, 2)
    part = library.read(library.search("retainer")[0].id)
    file = library.read(label(part, "file_id"))
    assert (part.heading, part.details) == ("terms.md > Fees", {"headings": ["Fees"], "lines": [1, 3]})
    assert set(part.labels) == {
        *("file_path:terms.md", "folder:.", "file_name:terms.md", "file_format:markdown"),
        *("chunk_index:0", f"file_id:{file.id}", "client:acme"),
    }
    assert file.details["sha256"] == hashlib.sha256((folder / "terms.md").read_bytes()).hexdigest()
    assert [hit.kind for hit in library.search("plan.txt", labels=["folder:sub"])] == ["part"]


def test_parts_join_back_and_a_tables_part_names_its_columns(library, tmp_path):
    files = {
        "gaps.txt": "top" + "\n" * 20_000 + "\tbottom\n",
        "empty.txt": "",
        "prices.csv": "item,price\n" + "".join(f"bolt{n},{n}\n" for n in range(900)),
    }
    library.ingest(write(tmp_path / "docs", files))

    assert {name: text_of(library, name) for name in files} == files
    assert current_parts(library, "prices.csv")[-1].heading == "prices.csv, columns: item,price"


def test_a_rerun_writes_nothing_even_for_a_touched_file(library, folder):
    library.ingest(folder)
    assert library.flush()
    before = log_of(library)
    (folder / "terms.md").touch()

    report = library.ingest(folder)

    assert (report.unchanged, report.parts) == (["sub/plan.txt", "terms.md"], 0)
    assert log_of(library) == before


def test_an_edit_that_keeps_size_and_time_is_noticed(library, folder):
    library.ingest(folder)
    before = (path := folder / "sub/plan.txt").stat()
    path.write_text("Ship in April.\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert library.ingest(folder).edited == ["sub/plan.txt"]


def test_the_same_text_in_another_encoding_is_no_edit(library, folder):
    library.ingest(folder)
    (folder / "sub/plan.txt").write_text("Ship in March.\n", encoding="utf-16")

    assert library.ingest(folder).unchanged == ["sub/plan.txt", "terms.md"]


def test_an_edit_replaces_and_embeds_only_the_parts_that_changed(library, embedder, folder):
    library.ingest(write(folder, {"long.md": notes(8) + "# End\n\nThe walrus signs.\n"}))
    assert library.flush()
    old = current_parts(library, "long.md")
    embedder.seen.clear()

    report = library.ingest(write(folder, {"long.md": notes(8) + "# End\n\nThe heron signs.\n"}))

    assert library.flush()
    assert (report.edited, report.parts) == (["long.md"], 1)
    assert "heron" in embedder.seen[-1]
    assert not any("Section 3" in text for text in embedder.seen)
    assert {hit.id for hit in library.search("walrus section", limit=100)} & {part.id for part in old} == {
        part.id for part in old[:-1]
    }
    assert (library.read(old[-1].id).state, library.read(old[-1].id).text) == ("retired", old[-1].text)
    assert label(current_parts(library, "long.md")[0], "file_id") == label(old[0], "file_id")


def test_new_labels_replace_the_old_on_the_same_parts(library, folder):
    library.ingest(folder, labels=["stage:draft", "folder:."])
    before = library.search("retainer", labels=["stage:draft"])[0]

    library.ingest(folder, labels=["stage:signed"])

    assert library.search("retainer", labels=["stage:draft"]) == []
    assert library.search("retainer", labels=["stage:signed", "folder:."])[0].id == before.id


def test_a_file_that_left_is_kept_then_pruned_then_restored(library, embedder, folder):
    embedder.awake.clear()
    library.ingest(folder)
    library.ingest(write(folder, {"terms.md": "The retainer is waived."}))
    parts = current_parts(library, "terms.md")
    (folder / "terms.md").unlink()

    assert library.ingest(folder).missing == ["terms.md"]
    assert text_of(library, "terms.md") == "The retainer is waived."
    assert library.ingest(folder, prune=True).pruned == ["terms.md"]
    embedder.awake.set()
    assert library.flush()
    assert library.search("retainer", labels=["file_name:terms.md"]) == []
    assert library.ingest(folder).missing == []

    assert library.ingest(write(folder, {"terms.md": "The retainer is waived."})).restored == ["terms.md"]
    assert library.flush()
    assert current_parts(library, "terms.md") == parts
    assert library.search("retainer")[0].id == parts[0].id
    assert any("waived" in text for text in embedder.seen)


def test_a_missing_or_empty_folder_prunes_nothing(library, folder):
    library.ingest(folder)
    shutil.rmtree(folder)

    with pytest.raises(NotFound, match="does not exist"):
        library.ingest(folder, prune=True)
    folder.mkdir()
    report = library.ingest(folder, prune=True)

    assert (len(report.missing), report.pruned) == (2, [])
    assert text_of(library, "sub/plan.txt") == "Ship in March.\n"


def test_a_stray_file_in_an_unmounted_folder_does_not_let_it_be_pruned(library, folder, monkeypatch):
    with monkeypatch.context() as mounted:
        mounted.setattr(os.path, "ismount", lambda path: str(path) == str(folder))
        library.ingest(folder)
    shutil.rmtree(folder)

    report = library.ingest(write(folder, {"NOT_MOUNTED.txt": "Mount the disk."}), prune=True)

    assert (len(report.missing), report.pruned) == (2, [])


def test_nothing_is_pruned_beneath_an_unreadable_subfolder(library, folder):
    library.ingest(folder)
    (folder / "sub").chmod(0)
    try:
        with file_permissions_enforced():
            report = library.ingest(folder, prune=True)
    finally:
        (folder / "sub").chmod(0o700)

    assert (list(report.refused), report.missing) == (["sub"], [])
    assert text_of(library, "sub/plan.txt") == "Ship in March.\n"


def test_a_refused_file_keeps_its_earlier_version_and_the_rest_goes_in(library, folder):
    library.ingest(folder)
    (folder / "terms.md").write_bytes(bytes(range(256)) * 20)
    os.mkfifo(folder / "pipe")

    report = library.ingest(write(folder, {"z.txt": "Last."}), prune=True)

    assert (list(report.refused), report.new, report.missing) == (["pipe", "terms.md"], ["z.txt"], [])
    assert "4,200" in text_of(library, "terms.md")


def test_dot_names_links_and_the_librarys_own_files_are_skipped(tmp_path, folder, embedder):
    outside = write(tmp_path / "outside", {"secret.txt": "Hidden."})
    write(folder, {".env": "KEY=1", ".cache/a.txt": "Hidden."})
    for name, target in {"out": outside, "s.txt": outside / "secret.txt", "e": ".env", "loop": "."}.items():
        (folder / name).symlink_to(target)

    with LibraryOfContext(folder / "library.sqlite", embedder=embedder) as library:
        report = library.ingest(folder)

    assert (report.new, report.refused) == (["sub/plan.txt", "terms.md"], {})


def test_an_export_in_the_folder_gives_nobody_its_private_threads(library, folder):
    ann = library.in_namespace("ann")
    ann.open_context_governor("private").record("user", "My diagnosis is psoriasis.")
    ann.export(folder / "ann.jsonl")

    report = library.ingest(folder)

    assert (report.new, list(report.refused)) == (["sub/plan.txt", "terms.md"], ["ann.jsonl"])


@pytest.mark.skipif(not shutil.which("git"), reason="git is the judge.")
@pytest.mark.parametrize(
    ("outer", "inner"),
    [
        ("*.log\nbuild/\n/a.md\n", "!keep.log\n"),
        ("*\n!*/\n!*.md\n", ""),
        ("build/**\n!build/keep.log\n", "a.md\n"),
        ("build/*\n!build/keep.log\nsrc/**/\n", ""),
        ("build\n", "!build\n"),
        ("# a.md\n\n**/build/*.log  \nsrc/**/a.md\n", "**\n!keep.log\n"),
        ("build/\n!keep.log\nbad\\\n[z-a]\n", ""),
        ("*.log\r\n!src\r\n", "/build/a.md\n"),
    ],
)
def test_gitignore_excludes_what_git_does(library, tmp_path, outer, inner):
    places = ("", "build/", "src/", "src/build/")
    files = {f"{place}{name}": "Text." for place in places for name in ("a.md", "b.log", "keep.log")}
    top = write(tmp_path / "repository", files | {".gitignore": outer, "src/.gitignore": inner})
    subprocess.run(["git", "init", "--quiet"], cwd=top, check=True)

    for folder in (top / "src", top):
        listed = subprocess.check_output(
            ["git", "ls-files", "-o", "--exclude-standard"], cwd=folder, text=True
        )
        report = library.ingest(folder)
        offered = {*report.new, *report.edited}
        assert offered == {name for name in listed.split() if ".gitignore" not in name}


@pytest.mark.parametrize("named", [".", "shop", "shop/src"])
def test_a_repositorys_own_excludes_file_is_obeyed(library, tmp_path, named):
    files = dict.fromkeys(["src/kept.md", "src/pay.md", "src/private/a.md"], "Text.")
    top = write(tmp_path / "work" / "shop", files)
    (rules := tmp_path / "rules").write_text("/src/pay.md\nprivate/\n")
    for command in ["init", "--quiet"], ["config", "core.excludesFile", rules]:
        subprocess.run(["git", *command], cwd=top, check=True)

    assert [os.path.basename(name) for name in library.ingest(top.parent / named).new] == ["kept.md"]


def test_a_worktree_below_the_folder_obeys_its_repositorys_rules(library, tmp_path):
    top, work = write(tmp_path / "shop", {"a.md": "Text."}), tmp_path / "work"
    git = ["git", "-C", top, "-c", "user.name=Ann", "-c", "user.email=ann@example.test"]
    for command in ["init"], ["commit", "--allow-empty", "-m", "Start"], ["worktree", "add", work / "fix"]:
        subprocess.run([*git, *command], check=True, capture_output=True)
    write(top, {".git/info/exclude": "pay.md\n"})
    write(work / "fix", {"pay.md": "Text.", "kept.md": "Text."})

    assert library.ingest(work).new == ["fix/kept.md"]


def test_odd_names_go_in_and_an_endless_one_is_refused(library, tmp_path):
    odd = ["two\nlines.txt", "two\\nlines.txt", "100% \x1b[31m.txt", os.fsdecode(b"caf\xe9.txt")]
    endless = "/".join(["deep" * 50] * 11)
    folder = write(tmp_path / "docs", dict.fromkeys([*odd, endless], "Text."))

    report = library.ingest(folder)

    assert report.new == library.ingest(folder, prune=True).unchanged == sorted(odd)
    assert "the limit is 2,038" in report.refused[endless]
    assert text_of(library, "caf\\xe9.txt") == "Text."


@pytest.mark.parametrize("order", [("", "sub", "terms.md"), ("terms.md", "sub", "")])
def test_a_folder_its_subfolder_and_one_file_store_each_file_once(library, folder, order):
    for name in order:
        assert library.ingest(folder / name).seen == (1 if name else 2)
    reruns = [library.ingest(folder / name, prune=True) for name in order]

    assert [(report.parts, report.missing) for report in reruns] == [(0, [])] * 3
    assert sorted(label(part, "file_path") for part in current_parts(library)) == ["sub/plan.txt", "terms.md"]


def test_pruning_leaves_other_folders_alone(library, folder, tmp_path):
    library.ingest(write(tmp_path / "docs2", {"terms.md": "Other terms."}))
    library.ingest(write(folder / ".hidden", {"asked.txt": "Asked for by name."}))
    library.ingest(folder)
    (folder / "terms.md").unlink()

    assert library.ingest(folder, prune=True).pruned == ["terms.md"]
    assert text_of(library, "terms.md") == "Other terms."


def test_runs_at_once_double_nothing(library, tmp_path):
    folder = write(tmp_path / "docs", {f"{n}.txt": f"Note {n}." for n in range(300)})

    with ThreadPoolExecutor(3) as pool:
        reports = list(pool.map(library.ingest, [folder] * 3))

    assert sum(len(report.new) for report in reports) == len(current_parts(library)) == 300


def test_a_part_is_recalled_with_its_source_and_an_edit_lays_the_desk_again(library, folder):
    library.ingest(folder)
    assert library.flush()
    context = library.open_context_governor("thread")

    first = context.prepare("How much is the retainer?")
    context.commit("Let me check.")
    library.ingest(write(folder, {"terms.md": "# Fees\n\nThe retainer is 5,100 euros.\n"}))
    second = context.prepare("And how much is the retainer now?")

    assert "terms.md > Fees" in json.dumps(first.messages)
    assert "4,200" in json.dumps(first.messages)
    assert second.desk.laid
    assert "5,100" in json.dumps(second.messages)
    assert "4,200" not in json.dumps(second.messages)


def test_code_keeps_its_layout_and_unspaced_chinese_becomes_many_parts(library, tmp_path):
    files = {
        "run.py": "def run():\n\tif ready:\n\t\treturn  1\n\n\n" * 200,
        "long.txt": "天地玄黄宇宙洪荒日月" * 9_000,
    }
    library.ingest(write(tmp_path / "docs", files))

    assert {name: text_of(library, name) for name in files} == files
    assert len(current_parts(library, "long.txt")) > 20


@pytest.mark.parametrize(
    "wrong",
    [
        {"path": ""},
        {"path": None},
        {"path": "a\0"},
        {"labels": ["plain"]},
        {"labels": ["chunk_index:0"]},
        {"prune": "yes"},
    ],
)
def test_a_bad_argument_is_refused(library, folder, wrong):
    with pytest.raises(InvalidInput):
        library.ingest(**{"path": folder} | wrong)


def test_the_librarys_side_files_are_never_read(tmp_path, embedder):
    folder = write(tmp_path / "home", {"faq.md": "Text.", "library.sqlite-proxy-secret": "Hidden."})
    with LibraryOfContext(folder / "library.sqlite", embedder=embedder) as library:
        library.note("Dana's review is on Monday.", source="Ann", basis="reported")
        assert library.ingest(folder).new == ["faq.md"]
        assert library.ingest(folder / "library.sqlite-shelves").seen == 0


@pytest.mark.skipif(not shutil.which("git"), reason="git makes the repository.")
def test_gits_other_lists_count_and_an_ignored_folder_can_be_named(library, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(write(tmp_path / "config", {"git/ignore": "*.bak\n"})))
    top = write(tmp_path / "shop", dict.fromkeys(["a.md", "a.bak", "mine.md", "out/b.md"], "Text."))
    subprocess.run(["git", "init", "--quiet"], cwd=top, check=True)
    write(top, {".git/info/exclude": "mine.md\n", ".gitignore": "out\nb.md\n"})

    assert library.ingest(top).new == ["a.md"]
    assert library.ingest(top / "out").new == ["b.md"]


@pytest.mark.parametrize("rules", [b"# caf\xe9\nmine.md\n", b"mine.md\n!\n"])
def test_a_folder_whose_rules_would_be_misread_is_refused(library, tmp_path, rules):
    folder = write(tmp_path / "shop", {"a.md": "Text.", "sub/mine.md": "Hidden."})
    (folder / "sub" / ".gitignore").write_bytes(rules)

    report = library.ingest(folder)

    assert report.new == ["a.md"]
    assert ".gitignore" in report.refused["sub"]


def test_secrets_are_redacted_and_counted_and_lines_keep_their_numbers(library, tmp_path):
    key = ["-----BEGIN PRIVATE KEY-----", *["Qx7b" * 16] * 200, "-----END PRIVATE KEY-----"]
    files = {
        "deploy.txt": "\n".join(["DB_PASSWORD=Zk4swordfish9", *key, "The end."]),
        "page.html": "<h1>Access</h1><p>password: Zk4swordfish9</p><h1>Hours</h1><p>We open at nine.</p>",
    }
    folder = write(tmp_path / "shop", files)

    assert (library.ingest(folder).redacted, library.ingest(folder).redacted) == (3, 0)
    lines = text_of(library, "deploy.txt").splitlines()
    assert lines == ["DB_PASSWORD=[redacted password]", "[redacted private key]", *[""] * 201, "The end."]
    assert "password: [redacted password]" in text_of(library, "page.html")
