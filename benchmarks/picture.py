"""Draws the README's picture: the quickstart, as a terminal shows it."""

import io
import os
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

COLUMNS = 98
OUTPUT = Path("docs/desk.svg")
# rich's own template fetches a font from the web.
TEMPLATE = """<svg viewBox="0 0 {width} {height}" xmlns="http://www.w3.org/2000/svg">
<style>
.{unique_id}-matrix {{ font: {char_height}px "DejaVu Sans Mono", Menlo, Consolas, monospace; }}
.{unique_id}-title {{ font: bold 18px sans-serif; }}
{styles}
</style>
<defs>{lines}</defs>
{chrome}
<g transform="translate({terminal_x}, {terminal_y})">
{backgrounds}<g class="{unique_id}-matrix">{matrix}</g>
</g>
</svg>
"""


def main() -> None:
    shown = subprocess.check_output(
        [sys.executable, "-m", "library_of_context", "quickstart"],
        env=os.environ | {"COLUMNS": str(COLUMNS), "FORCE_COLOR": "1", "TERM": "xterm"},
        encoding="utf-8",
    )
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text.from_ansi(shown.partition("\n\n")[2]))
    console.save_svg(str(OUTPUT), title="make quickstart", code_format=TEMPLATE, unique_id="desk")


if __name__ == "__main__":
    main()
