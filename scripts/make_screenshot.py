"""Remakes docs/view.png: ``libctx ui`` on a scripted agent that fixes a made-up shop. It needs Chromium.

The agent's words and files are generated here. The desks, counts and prices are the product's own.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from library_of_context import LibraryOfContext

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))

from support.browser import chromium, viewing  # noqa: E402

THREAD = "fix-checkout"
PROMPT = (
    "You maintain the shop's code. Read a file before you change it, and run the tests afterwards.\n" * 40
)
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("read_file", "run_tests")]
SUBJECTS = ["basket", "coupon", "invoice", "refund", "shipping", "stock", "tax", "voucher", "wishlist"]
QUESTION = "Good. When do releases go out?"


def source_file(subject: str, chance: random.Random) -> str:
    return "".join(
        f"def {subject}_rule_{chance.randrange(1_000)}(order):\n    return order.{subject} * {n}\n\n"
        for n in range(chance.choice([10, 20, 30, 50, 110]))
    )


def record_agent(library: LibraryOfContext) -> None:
    chance = random.Random(7)
    library.note(
        "Releases go out on Tuesdays at 09:00, and never during a sale.",
        source="runbook",
        basis="reported",
        category="decision",
    )
    library.flush()
    context = library.open_context_governor(THREAD, token_budget=32_000)
    context.protect("Never change the files in payments/.")
    given: object = "Checkout totals are a cent off for some orders. Find the cause and fix it."
    for step in range(96):
        context.prepare(given, system_prompt=PROMPT, tools=TOOLS)
        path = f"shop/{(subject := chance.choice(SUBJECTS))}_{step}.py"
        function = {"name": "read_file", "arguments": json.dumps({"path": path})}
        calls = [{"id": f"call_{step}", "type": "function", "function": function}]
        context.commit({"role": "assistant", "content": None, "tool_calls": calls}, model="claude-sonnet-4-5")
        given = {"role": "tool", "tool_call_id": f"call_{step}", "content": source_file(subject, chance)}
    context.prepare(given, system_prompt=PROMPT, tools=TOOLS)
    context.commit("The coupon is rounded before tax, and again after it.", model="claude-sonnet-4-5")
    context.prepare(QUESTION, system_prompt=PROMPT, tools=TOOLS)
    context.commit("On Tuesdays at 09:00.", model="claude-sonnet-4-5")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        with LibraryOfContext(path := Path(folder, "library.sqlite"), redis_url="") as library:
            record_agent(library)
        with viewing(path, "--namespace", "default") as address, chromium() as browser:
            page = browser.new_page(viewport={"width": 1180, "height": 1100})
            page.goto(f"{address}thread?thread={THREAD}")
            page.screenshot(path=ROOT / "docs" / "view.png")


if __name__ == "__main__":
    main()
