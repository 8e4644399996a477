"""The manual is true: its examples run, its commands parse, its links lead somewhere, and it is complete."""

import inspect
import re
import runpy
from contextlib import ExitStack
from urllib.parse import unquote, urlsplit

import pytest

import library_of_context
from library_of_context import ContextGovernor, GovernedTextAgent, LibraryOfContext, langchain, openai_agents
from library_of_context.interfaces.cli.parser import build_parser
from support.commands import ROOT
from support.mock_provider import Reply, providing
from support.pages import MANUAL, PAGES, anchors, code_blocks, libctx_arguments, links
from support.serving import serving

# test_examples.py runs this one, with a model that calls tools. test_cli.py runs the README's example.
WITH_EXAMPLES = [page for page in MANUAL if code_blocks(page, "python") and page != "docs/agents.md"]
PRINTED = re.compile(r"^ *print\(.*\)  # (.*[^.\n])$", re.MULTILINE)


@pytest.fixture
def provider(monkeypatch):
    with providing(lambda prompt: Reply("The disk was full."), window_tokens=16_000) as mock:
        for name, value in mock.environment.items():
            monkeypatch.setenv(name, value)
        yield mock


@pytest.mark.usefixtures("provider")
@pytest.mark.parametrize("page", WITH_EXAMPLES)
def test_examples_run_and_print_what_their_comments_say(page, tmp_path, monkeypatch, capsys):
    blocks, names = code_blocks(page, "python"), {"__name__": "__main__"}
    (empty := tmp_path / "empty").mkdir()
    monkeypatch.chdir(empty)

    with ExitStack() as stack:
        if any("connect(" in block for block in blocks):
            governor = stack.enter_context(serving(tmp_path / "served.sqlite"))
            monkeypatch.setenv("LIBRARY_OF_CONTEXT_SOCKET", str(governor.socket))
        for number, block in enumerate(blocks, 1):
            exec(compile(block, f"{page}, example {number}", "exec"), names)

            printed = iter(capsys.readouterr().out.splitlines())
            for line in PRINTED.findall(block):
                assert line in printed


@pytest.mark.parametrize("page", [page for page in PAGES if libctx_arguments(page)])
def test_commands_parse(page):
    parser = build_parser()

    def parses(arguments):
        try:
            parser.parse_args(arguments)
        except SystemExit as stop:
            return stop.code == 0  # As after --help.
        return True

    assert [arguments for arguments in libctx_arguments(page) if not parses(arguments)] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_resolve(page):
    def resolves(link):
        address = urlsplit(link)
        target = ((ROOT / page).parent / unquote(address.path)) if address.path else ROOT / page
        if not target.exists():
            return False
        return not address.fragment or unquote(address.fragment) in anchors(str(target.relative_to(ROOT)))

    assert [link for link in links(page) if not urlsplit(link).scheme and not resolves(link)] == []


def test_the_readme_lists_every_page():
    listed = links("README.md", only_in_tables=True)

    assert [page for page in MANUAL if page not in listed] == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "docs/contributing.md"])
def test_source_paths_exist(page):
    paths = re.findall(r"`(\w+/[a-z_/]*(?:\.py|/))`", (ROOT / page).read_text(encoding="utf-8"))

    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_reference_pages_are_current():
    generated = runpy.run_path(str(ROOT / "scripts/generate_reference.py"))["generated_files"]()

    for path, text in generated.items():
        assert path.read_text(encoding="utf-8") == text, "Run `make generate`."


def members(cls):
    return [name for name in dir(cls) if not name.startswith("_")]


@pytest.mark.parametrize(
    ("section", "names"),
    [
        ("", [*library_of_context.__all__, *langchain.__all__, *openai_agents.__all__]),
        ("Entry points", members(GovernedTextAgent)),
        ("The library", members(LibraryOfContext)),
        ("The governor", members(ContextGovernor)),
        ("The library", list(inspect.signature(LibraryOfContext.open_context_governor).parameters)[1:]),
    ],
    ids=["exports", "text agent", "library", "governor", "settings"],
)
def test_the_reference_has_every_public_name(section, names):
    text = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    if section:
        text = text.partition(f"\n## {section}\n")[2].partition("\n## ")[0]

    assert set(names) - set(re.findall(r"(?:`|[(]|, )(\w+)(?=[`(,=)])", text)) == set()
