"""An operation is declared once. Access checks and the generated interfaces follow from that."""

import os
import runpy

import pytest

from library_of_context import ContextGovernor, InvalidInput, LibraryOfContext
from library_of_context.interfaces.library import LibraryView
from library_of_context.interfaces.operations import Access, FileArgument, operation, operations_of
from support.commands import ROOT


def test_the_generated_files_are_up_to_date():
    generated = runpy.run_path(str(ROOT / "scripts/generate_interfaces.py"))["generated_files"]()

    stale = [path.name for path, text in generated.items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run `make generate`."


@pytest.mark.parametrize("cls", [LibraryOfContext, ContextGovernor])
def test_every_public_method_is_declared_and_described(cls):
    public = {name for name in vars(cls) if not name.startswith("_")} - {"close", "in_namespace", "thread_id"}

    assert {each.name for each in operations_of(cls) if each.description} == public


@pytest.mark.parametrize(
    ("access", "call", "complaint"),
    [
        (Access.FILES | Access.ERASE, lambda view: view.join_team("red"), "join_team is not for remote"),
        (Access.FILES | Access.ERASE, lambda view: view.project_folder(), "project_folder is not for remote"),
        (Access.FILES, lambda view: view.export("out", all_namespaces=True), "all_namespaces is not for"),
        (Access.FILES, lambda view: view.forget(everything=True), "--allow-erase"),
        (Access.FILES, lambda view: view.ingest(".", prune=True), "--allow-erase"),
        (Access.FILES, lambda view: view.ingest(".", prune=0), "pass true or false"),
        (Access.FILES | Access.ERASE, lambda view: view.ingest(".", team="help"), "team is not for remote"),
        (Access.FILES | Access.ERASE, lambda view: view.in_namespace("team:help"), "reserved"),
        (Access.FILES | Access.ERASE, lambda view: view.namespaces(), "namespaces is not for remote"),
        (Access.ERASE, lambda view: view.export("out"), "opens no files"),
        (Access.ERASE, lambda view: view.import_(path="out"), "opens no files"),
        (Access.ERASE, lambda view: view.forget(paths=["out"]), "looks at no files"),
        (Access.NONE, lambda view: view.open_context_governor("t", tokenizer="./out"), "not a path"),
    ],
)
def test_a_view_refuses_what_its_access_lacks(library, tmp_path, monkeypatch, access, call, complaint):
    monkeypatch.chdir(tmp_path)
    kept = library.add("The gate code is 4471.")

    with LibraryView(library.engine, library.namespace, access) as view:
        with pytest.raises(InvalidInput, match=complaint):
            call(view)
        assert view.gather() == [kept]

    assert library.read(kept.id) == kept  # Closing the view left the engine open.
    assert not (tmp_path / "out").exists()


def test_a_path_that_is_not_declared_as_a_file_is_a_mistake():
    def load(self, source: str | os.PathLike[str]) -> None: ...

    with pytest.raises(TypeError, match="takes a path as source"):
        operation()(load)
    with pytest.raises(TypeError, match="no argument path"):
        operation(files={"path": FileArgument.PATH})(load)
