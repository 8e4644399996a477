"""``libctx ui``, installed from the wheel and driven in Chromium."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import httpx
import pytest
from playwright.sync_api import expect

from library_of_context import LibraryOfContext
from support.browser import chromium, viewing
from support.commands import ROOT
from support.dialects import chat, governor

MARKUP = "<img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>\x1b[31m\u202e"
SHOWN = MARKUP.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")
ODD_NAME = "<b>a&b</b>/#?\"'"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment in which the package is the wheel's, so that a file left out of it is missed."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    install = "pip install --quiet --no-deps --no-index --disable-pip-version-check --no-compile --target"
    subprocess.run(
        [sys.executable, "-m", *install.split(), folder / "site", *folder.glob("*.whl")], check=True
    )
    options = {"env": os.environ | {"PYTHONPATH": str(folder / "site")}, "cwd": folder}
    where = [sys.executable, "-c", "import library_of_context as package; print(package.__file__)"]
    assert subprocess.check_output(where, text=True, **options).startswith(str(folder))
    return options


@pytest.fixture(scope="module")
def view(tmp_path_factory, installed):
    folder = tmp_path_factory.mktemp("view")
    with LibraryOfContext(folder / "library.sqlite", redis_url="") as library:
        odd = governor(library, thread=ODD_NAME)
        odd.prepare(MARKUP + "\ud800", system_prompt=MARKUP)
        odd.commit(MARKUP, model=MARKUP[:20])
        marked = library.add(f"Markup: {MARKUP}", labels=["kind:<i>"])
        policy = library.add("Umbrellas may be borrowed for a week.", labels=["topic:rain"])
        library.link(policy.id, marked.id, relation="explains")
        library.set_project_folder(folder)
        said = {"source": MARKUP[:20], "basis": "verified", "category": "decision"}
        old = library.note("Deploy on Fridays.", **said)
        checks = [{"kind": "path_exists", "target": "deploy.sh"}]
        (folder / "deploy.sh").touch()
        library.note(
            f"Deploy on Tuesdays. {MARKUP}", supersedes=old.id, why="Weekends.", checks=checks, **said
        )
        (folder / "deploy.sh").unlink()
        chat(context := governor(library, thread="garden", recall_token_budget=0), 14)
        with viewing(folder / "library.sqlite", "--redis-url", "", **installed) as address:
            pages = {
                "": "garden",
                "thread?thread=garden": "Request 14 of 14",
                str(httpx.URL("thread", params={"thread": ODD_NAME})): SHOWN,
                str(httpx.URL("events", params={"thread": ODD_NAME})): SHOWN,
                "search?q=markup": SHOWN,
                f"record?id={marked.id}": SHOWN,
                "notes": SHOWN,
                "brief": "Failing checks",
                "namespaces": "default",
            }
            yield SimpleNamespace(address=address, library=library, garden=context, pages=pages)


@pytest.fixture
def page(browser, view):
    """Fails its test if a script fails, or if anything is fetched from elsewhere."""
    with browser.new_context(base_url=view.address) as context:
        opened, problems = context.new_page(), []
        opened.on("pageerror", problems.append)
        opened.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
        opened.on("request", lambda sent: sent.url.startswith(view.address) or problems.append(sent.url))
        yield opened
        assert problems == []


def test_each_page_shows_stored_markup_as_text_and_fits_a_narrow_window(page, view):
    page.set_viewport_size({"width": 360, "height": 700})
    for path, text in view.pages.items():
        assert page.goto(f"./{path}").status == 200
        expect(page.locator("main")).to_contain_text(text)
        assert page.locator("main img, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path


def test_dark_follows_the_system(page):
    page.goto("./")
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_requests_are_chosen_by_mouse_and_keys_and_say_what_went(page, view):
    log = view.garden.requests()
    laying = next(each for each in reversed(log) if each.laid == "room")
    page.goto("./")
    page.get_by_role("link", name="garden").click()
    heading, bars = page.locator("#request h2"), page.locator(".bars a")
    expect(bars).to_have_count(14)
    expect(page.locator(".bars .laid")).to_have_count(sum(bool(each.laid) for each in log))

    bars.nth(2).click()
    expect(heading).to_have_text("Request 3 of 14")
    for key in ("ArrowRight", "ArrowRight", "ArrowLeft", "ArrowLeft", "ArrowLeft"):
        page.keyboard.press(key)
    expect(heading).to_have_text("Request 2 of 14")
    page.keyboard.press("e")
    read = [text.strip() for text in page.locator(".part pre:visible").all_inner_texts()]
    assert read == [message["content"].strip() for message in view.garden.request(2).messages]
    page.go_back()
    expect(heading).to_have_text("Request 3 of 14")

    page.locator("#number").fill(str(laying.number))
    page.keyboard.press("Enter")
    expect(page.locator(".story")).to_contain_text("Laid afresh, because it had no room")
    page.locator("details", has_text="Went").get_by_role("link").first.click()
    expect(page.locator("#why")).to_contain_text(f"It left with request {laying.number}")
    with httpx.Client(base_url=view.address, trust_env=False) as client:
        body = client.get(page.get_by_role("link", name="JSON").get_attribute("href")).json()
    assert body["messages"] == view.garden.request(laying.number).messages


def test_search_leads_to_a_record_its_labels_and_its_links(page):
    page.goto("./")
    page.keyboard.press("/")
    page.keyboard.type("borrowed\n")
    hit = page.locator(".card", has_text="for a week")
    expect(hit.locator("mark")).to_have_text("borrowed")
    hit.locator("a.id").click()
    expect(page.locator(".cards")).to_contain_text("explains →")
    page.get_by_role("link", name="topic:rain").click()
    expect(page.locator(".card")).to_have_count(1)


def test_notes_show_marks_and_checks_and_looking_stores_nothing(page, view):
    page.goto("./brief")
    page.keyboard.press("n")
    expect(page.locator(".card", has_text="Fridays")).to_contain_text(
        re.compile("superseded by .*Weekends", re.S)
    )
    expect(page.locator(".card", has_text="Tuesdays")).to_contain_text(
        re.compile(r"failed\s+path_exists deploy")
    )
    for day, line in (("Fridays", "line-through"), ("Tuesdays", "none")):
        expect(page.locator(".prose", has_text=day)).to_have_css("text-decoration-line", line)
    assert view.library.notes()[0].warning is None


def test_it_follows_an_agent_from_an_empty_namespace_and_drops_erased_text(page, view):
    library = view.library.in_namespace("жив/a?b#c")
    for path, text in (
        ("notes", "No notes yet"),
        ("brief", "is empty"),
        ("search", "No shared"),
        ("", "No threads"),
    ):
        page.goto(str(httpx.URL(f"./{path}", params={"namespace": library.namespace})))
        expect(page.locator(".empty")).to_contain_text(text)

    context = governor(library, thread="agent", recall_token_budget=0)
    context.prepare("The password is narwhal.")
    page.get_by_role("link", name="agent").click()
    expect(page.locator("main")).to_contain_text("narwhal")
    context.commit("Noted.", model="gpt-4o", usage={"prompt_tokens": 2_000})
    expect(page.locator(".totals")).to_contain_text("$0.00")
    context.prepare("And then?")
    expect(page.locator("#request h2")).to_have_text("Request 2 of 2")

    page.locator("#number").fill("1")
    page.keyboard.press("Enter")
    expect(page.locator("#request h2")).to_have_text("Request 1 of 2")
    library.forget([context.history()[0].id], thread_id="agent")
    expect(page.locator(".part pre")).to_have_text("[erased]")
    assert "narwhal" not in page.content()


def test_a_team_has_no_threads_and_leads_to_its_documents(page, view):
    view.library.in_namespace("team:help").add("Refunds take a week.")
    page.goto("./namespaces")
    page.get_by_role("link", name="team:help").click()
    page.get_by_role("link", name="documents").click()
    expect(page.locator("main")).to_contain_text("Refunds take a week.")


@pytest.mark.parametrize(
    ("path", "status", "text"),
    [
        ("thread?thread=gardn", 404, "Did you mean"),
        ("thread?thread=garden&request=99", 404, "The log has requests 1 to 14"),
        ("thread?thread=garden&request=last", 400, "pass a whole number"),
        ("thread?thread=garden&why=nothing", 200, "cannot see a record"),
        ("thread", 400, "thread"),
        ("record?id=nothing", 404, "No record"),
        ("search?q=a&label=plain", 400, "label"),
        ("?namespace=%00", 400, "name"),
        ("elsewhere", 404, "no page"),
        ("static/missing.css", 404, "no page"),
    ],
)
def test_bad_input_gets_a_message(view, path, status, text):
    response = httpx.get(view.address + path, trust_env=False)
    assert (response.status_code, text in response.text) == (status, True)


def test_only_a_read_with_the_secret_from_this_machine_is_answered(view):
    root = view.address.rsplit("/", 2)[0]
    with httpx.Client(trust_env=False) as client:
        refused = [
            client.get(f"{root}/"),
            client.get(f"{root}/wrong/static/view.css"),
            client.get(view.address, headers={"Host": "example.com"}),
            client.get(view.address, headers={"Origin": "http://example.com"}),
        ]
        assert [(each.status_code, "garden" in each.text) for each in refused] == [(403, False)] * 4
        assert client.post(view.address).status_code == 405
        headers = client.get(view.address).headers
    assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "no-referrer")
    assert "default-src 'none'" in headers["content-security-policy"]
