"""A process that could not get the default tokenizer takes it up once it can be had."""

import os
import subprocess
import sys

from library_of_context.text.hub import model_file
from library_of_context.text.tokens import DEFAULT_TOKENIZER

PROGRAM = """
import shutil, sys, time
from library_of_context import LibraryOfContext
from library_of_context.text import tokens

tokens.RETRY_SECONDS = 0.05
with LibraryOfContext(embedder="none") as library:
    context = library.open_context_governor("thread")
    print(context.prepare("Hello.").count_kind)
    shutil.copytree(sys.argv[1], sys.argv[2])
    while (request := context.prepare()).count_kind == "bytes":
        time.sleep(0.05)
    print(request.count_kind, request.desk.laid)
"""


def test_the_default_tokenizer_is_tried_again(tmp_path):
    cached = model_file(DEFAULT_TOKENIZER, "tokenizer.json").parents[2]
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}

    run = subprocess.run(
        [sys.executable, "-c", PROGRAM, cached, tmp_path / cached.name],
        env=offline,
        capture_output=True,
        text=True,
        timeout=60,
    )

    assert run.stdout.split() == ["bytes", "estimate", "settings"], run.stderr
    assert run.stderr.count("Counting a token for each byte") == 1
