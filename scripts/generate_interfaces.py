"""Write the client's methods, the async wrapper's methods and docs/openapi.json from the operations.

The methods are written out as source, so that editors and type checkers see their signatures, and the client
imports nothing of the library. Each goes between the two marker comments of its class. If the file defines a
method of the same name with a leading underscore above them, the generated method calls that one.
"""

import ast
import inspect
import re
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

from library_of_context import ContextGovernor, LibraryOfContext
from library_of_context.interfaces.http import openapi, wire
from library_of_context.interfaces.operations import FileArgument, Operation, operations_of

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(
    r"(    # Generated from (\w+) by `make generate`\. Do not edit\.\n).*?(    # End\.\n)", re.S
)
CLASSES = {cls.__name__: cls for cls in (LibraryOfContext, ContextGovernor)}
SENT_AS = {
    FileArgument.PATH: "wire.absolute_path",
    FileArgument.PATHS: "wire.absolute_paths",
    FileArgument.NAME_OR_PATH: "wire.absolute_if_file",
}
"""The server has another working directory. The files of checks are relative to the project's folder."""

Writer = Callable[[Operation, ast.FunctionDef, bool], str]


def generated_files() -> dict[Path, str]:
    client, awaitable = ROOT / "interfaces/http/client.py", ROOT / "interfaces/async_context.py"
    return {
        client: _filled(client, _client_method, "RemoteGovernor"),
        awaitable: _filled(awaitable, _async_method, "AsyncContextGovernor"),
        ROOT / "docs/openapi.json": wire.dumps(openapi.describe(), indent=1) + "\n",
    }


def _client_method(operation: Operation, node: ast.FunctionDef, by_hand: bool) -> str:
    if not operation.is_served:
        return ""
    sent = {name: f"{SENT_AS[kind]}({name})" for name, kind in operation.files.items() if kind in SENT_AS}
    arguments = ", ".join(f"{name}={sent.get(name, name)}" for name in operation.signature.parameters)
    result = _returns(node).removesuffix(" | None")
    if by_hand:
        call = f"return self._{operation.name}({arguments})"
    elif result == "None":
        call = f"self._call({operation.name!r}, object, {arguments})"
    else:
        call = f"return self._call({operation.name!r}, {result}, {arguments})"
    call = call.replace(", )", ")")  # Or the formatter would give each argument a line.
    return ("@property\n" if operation.is_property else "") + _function("def", operation, node, call)


def _async_method(operation: Operation, node: ast.FunctionDef, by_hand: bool) -> str:
    """A property becomes a method, since a connected governor has to ask for its value."""
    arguments = ", ".join(f"{name}={name}" for name in operation.signature.parameters)
    member = operation.name if operation.is_property else f"{operation.name}({arguments})"
    call = f"self._{member}" if by_hand else f"self._run(lambda: self._context.{member})"
    return _function("async def", operation, node, f"return await {call}")


def _function(keyword: str, operation: Operation, node: ast.FunctionDef, statement: str) -> str:
    text = operation.description
    docstring = f'"""{text}\n"""' if "\n" in text else f'"""{text}"""'
    head = f"{keyword} {node.name}({ast.unparse(node.args)}) -> {_returns(node)}:\n"
    return head + textwrap.indent(f"{docstring}\n{statement}\n\n", "    ")


def _returns(node: ast.FunctionDef) -> str:
    return ast.unparse(node.returns) if node.returns else "None"


def _filled(path: Path, write: Writer, governor: str) -> str:
    """The file with its generated blocks up to date. There, a method returns ``governor`` for a governor."""
    source, imports = path.read_text(encoding="utf-8"), []

    def fill(block: re.Match[str]) -> str:
        cls = CLASSES[block[2]]
        module = ast.parse(Path(inspect.getfile(cls)).read_text(encoding="utf-8"))
        [body] = [node.body for node in module.body if getattr(node, "name", None) == cls.__name__]
        nodes = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
        methods = ""
        for operation in operations_of(cls):
            node = nodes[operation.name]
            if operation.signature.return_annotation in (ContextGovernor, "ContextGovernor"):
                node.returns = ast.Constant(governor)
            if method := write(operation, node, f"def _{operation.name}(" in source[: block.start()]):
                methods += method
                imports.extend(_imports_for(node, module))
        return f"{block[1]}\n{textwrap.indent(methods, '    ')}{block[3]}"

    filled = BLOCK.sub(fill, source)
    first_import = filled.index("\nfrom ")
    filled = "\n".join([filled[:first_import], *dict.fromkeys(imports), filled[first_import + 1 :]])
    tidied = _ruff(path, filled, "check", "--fix-only", "--select", "I")  # This merges repeated imports.
    return _ruff(path, _ruff(path, tidied, "check", "--fix-only", "--select", "F401,I"), "format")


def _imports_for(method: ast.FunctionDef, module: ast.Module) -> Iterator[str]:
    """The module's imports of the names that the method's signature uses."""
    parts = filter(None, (method.args, method.returns))
    used = {node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)}
    for statement in module.body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            origin = f"from {statement.module} " if isinstance(statement, ast.ImportFrom) else ""
            for alias in statement.names:
                if (alias.asname or alias.name) in used:
                    yield f"{origin}import {ast.unparse(alias)}"


def _ruff(path: Path, source: str, *arguments: str) -> str:
    command = [sys.executable, "-m", "ruff", *arguments, "--quiet", "--stdin-filename", str(path)]
    return subprocess.check_output(command, input=source, encoding="utf-8", cwd=ROOT)


if __name__ == "__main__":
    for file, text in generated_files().items():
        file.write_text(text, encoding="utf-8")
