"""The view, served by a process of its own, and Chromium to open it."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

from support.commands import LIBCTX
from support.processes import require, stopped_gently


@contextmanager
def viewing(database, *flags: object, **options) -> Iterator[str]:
    """Gives the address that ``libctx ui`` prints."""
    command = [*LIBCTX, "ui", "--db", database, *flags]
    with stopped_gently(*command, stdout=subprocess.PIPE, text=True, **options) as process:
        address = process.stdout.readline().strip()
        assert address.startswith("http://127.0.0.1:"), "The view exited before it served."
        yield address


@contextmanager
def chromium() -> Iterator[Browser]:
    require("chromium", apt="chromium", brew="chromium")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-quic",
        "--disable-gpu",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=quiet, env=dict(os.environ)
        )
