"""Installing changes only our own entries in a host's files."""

import json
import stat
import subprocess
import tomllib
from pathlib import Path

import pytest

from library_of_context import LibraryOfContext
from library_of_context.core import projects
from library_of_context.interfaces.cli import main

THEIR_HOOKS = {"model": "é", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say 'done"}]}]}}
THEIR_TOML = """# Mine.
model = "o3"  # The best.

[mcp_servers.other]
command = "other"
env = { TOKEN = "hunter2" }

[tui]
theme = "dark"
since = 2026-01-02T03:04:05Z

[mcp_servers.late]
command = "late"

[[skills.config]]
path = "x"
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_install_can_be_repeated_and_undone(home, capsys, host):
    for name in (".claude/settings.json", ".codex/hooks.json"):
        write(home / name, json.dumps(THEIR_HOOKS, indent=4, ensure_ascii=False) + "\n")
    write(home / ".claude.json", json.dumps({"mcpServers": {"other": {"env": {"T": "hunter2"}}}}, indent=2))
    write(home / ".codex/config.toml", THEIR_TOML)
    original = files(home)

    assert main(["install", host, "--dry-run"]) == 0
    assert files(home) == original
    assert main(["install", host, "--db", "first.sqlite"]) == 0
    assert main(["install", host]) == 0
    installed = files(home)
    assert sum(installed[name] != original[name] for name in installed) == 2
    assert b"first.sqlite" not in b"".join(installed.values())
    assert main(["install", host]) == 0
    assert files(home) == installed
    assert main(["uninstall", host]) == 0
    assert files(home) == original

    shown = capsys.readouterr().out
    assert "+hooks.Stop" in shown
    assert "-hooks.Stop" in shown
    assert "Nothing to change." in shown
    assert "hunter2" not in shown


def test_the_installed_hook_runs_from_a_shell_whatever_the_paths(home):
    database = home / "it's $HOME; `x`" / "library.sqlite"
    project = write(home / "shop" / "json.py", "raise SystemExit(2)").parent
    assert main(["install", "codex", "--db", str(database)]) == 0

    (group,) = json.loads((home / ".codex/hooks.json").read_text())["hooks"]["UserPromptSubmit"]
    payload = {"hook_event_name": "UserPromptSubmit", "session_id": "s", "cwd": str(project), "prompt": "Hi"}
    command = group["hooks"][0]["command"]
    subprocess.run(command, shell=True, input=json.dumps(payload).encode(), cwd=project, env={}, check=True)

    with LibraryOfContext(database, namespace=projects.namespace_of(project)) as library:
        assert [thread.id for thread in library.threads()] == ["codex:s"]
    server = tomllib.loads((home / ".codex/config.toml").read_text())["mcp_servers"]["library-of-context"]
    assert Path(server["command"]).is_absolute()
    assert server["args"][-4:] == ["mcp", "--project", "--db", str(database)]


def test_links_modes_and_what_the_owner_added_are_kept(home, capsys):
    real = write(home / "dotfiles" / "claude.json", "{}")
    real.chmod(0o640)
    (home / ".claude.json").symlink_to(real)
    main(["install", "claude-code"])
    document = json.loads(real.read_text())
    document["mcpServers"]["library-of-context"]["env"] = {"HF_TOKEN": "hunter2"}
    real.write_text(json.dumps(document))
    main(["install", "claude-code", "--db", "moved.sqlite"])

    assert (home / ".claude.json").is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert "hunter2" in real.read_text()
    assert "moved.sqlite" in real.read_text()
    assert "hunter2" not in capsys.readouterr().out


def test_an_inline_toml_table(home):
    toml = "mcp_servers = { other = { command = 'x' } }\n"
    path = write(home / ".codex/config.toml", toml)
    assert main(["install", "codex"]) == 0
    installed = tomllib.loads(path.read_text())
    assert "mcp" in installed["mcp_servers"].pop("library-of-context")["args"]
    assert installed == tomllib.loads(toml)
    assert main(["uninstall", "codex"]) == 0
    assert tomllib.loads(path.read_text()) == tomllib.loads(toml)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.toml", "token = hunter2"),
        ("config.toml", "mcp_servers = 3"),
        ("config.toml", "mcp_servers.other.command = 'x'\nmodel = 'o3'"),
        ("config.toml", "[mcp_servers.library-of-context]\ncommand = 'theirs'"),
        ("hooks.json", '{"hooks": {} // hunter2\n}'),
        ("hooks.json", '{"a": 1, "a": 2}'),
        ("hooks.json", "[]"),
        ("hooks.json", '{"hooks": {"Stop": {"hooks": []}}}'),
        ("hooks.json", '{"hooks": {"Stop": {}}}'),
    ],
)
def test_a_file_that_is_not_understood_is_refused(home, capsys, name, text):
    write(home / ".codex" / name, text)
    original = files(home)
    assert main(["install", "codex"]) == 1
    assert files(home) == original
    assert "hunter2" not in capsys.readouterr().err


def test_where_the_files_go(home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home / "x"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "c"))
    for folder in (".git", "src"):
        (home / "shop" / folder).mkdir(parents=True)
    monkeypatch.chdir(home / "shop" / "src")
    assert main(["uninstall", "codex"]) == 0
    assert files(home) == {}
    for host in ("claude-code", "codex"):
        assert main(["install", host]) == main(["install", host, "--project"]) == 0

    assert set(files(home)) == {
        *("c/settings.json", "c/.claude.json", "shop/.claude/settings.local.json", "shop/.mcp.json"),
        *("x/hooks.json", "x/config.toml", "shop/.codex/hooks.json", "shop/.codex/config.toml"),
    }
