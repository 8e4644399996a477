"""The socket, from another language."""

import re
import subprocess

from library_of_context import connect
from support.commands import ROOT
from support.processes import require
from support.serving import serving


def test_the_node_example_holds_a_conversation_that_outgrows_its_budget(tmp_path):
    require("node", apt="nodejs", brew="node")

    with serving(tmp_path / "library.sqlite") as governor:
        output = subprocess.check_output(
            ["node", ROOT / "examples/node_client.mjs", governor.socket], text=True
        )
        with connect(governor.socket, namespace="node-example") as library:
            (thread,) = library.threads()
            desk = library.open_context_governor(thread.id).latest_request().desk

    counts = [int(count) for count in re.findall(r"^(\d+) of 600 tokens", output, re.MULTILINE)]
    assert (len(counts), thread.events) == (22, 44)
    assert max(counts) <= 600
    assert output.endswith("locker code is 4711\n")
    assert any("4711" in item.text for item in desk.recalled)
    assert not any("4711" in item.text for item in desk.recent)
