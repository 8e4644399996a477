import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from library_of_context.core.errors import InvalidInput, NotFound
from library_of_context.text.embedding import DEFAULT_EMBEDDER, EmbedderSpec, ModelIdentity, OnnxEmbedder
from library_of_context.text.hub import model_file

KNOWN_START = [0.0562, 0.0374, -0.0218, 0.0462]


@pytest.fixture(scope="module")
def embedder():
    return OnnxEmbedder()


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "model.onnx").symlink_to(model_file(DEFAULT_EMBEDDER.name, DEFAULT_EMBEDDER.onnx_file))
    (tmp_path / "tokenizer.json").symlink_to(model_file(DEFAULT_EMBEDDER.name, "tokenizer.json"))
    return tmp_path


def test_the_default_model_gives_the_known_numbers(embedder):
    (vector,) = embedder.embed(["canary first"])

    assert vector[:4] == pytest.approx(KNOWN_START, abs=1e-2)  # int8 arithmetic varies with the processor.
    assert (vector.shape, vector.dtype) == ((384,), np.float32)
    assert np.linalg.norm(vector) == pytest.approx(1)


def test_a_vector_does_not_depend_on_its_batch(embedder):
    together = embedder.embed(["a much longer text " * 30, "short", "", "\ud800 \0 [SEP]"])

    assert np.array_equal(together[1], embedder.embed(["short"])[0])


def test_text_counts_up_to_the_token_limit(embedder):
    inside = embedder.embed(["word " * 200 + ending for ending in ("cat", "dog")])
    beyond = embedder.embed(["word " * 300 + ending for ending in ("cat", "dog")])

    assert not np.array_equal(*inside)
    assert np.array_equal(*beyond)


def test_a_copy_in_a_folder_is_the_same_model(embedder, folder):
    identity = ModelIdentity.of(OnnxEmbedder(EmbedderSpec(str(folder))))

    assert identity.fingerprint == embedder.fingerprint
    assert ModelIdentity.from_json(identity.to_json()) == identity


def test_pooling_and_prefixes_come_from_the_models_files(embedder, folder):
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    prompts = {"prompts": {"query": "query: ", "passage": "passage: "}}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    plain = OnnxEmbedder(replace(DEFAULT_EMBEDDER, pooling="cls"))

    found = OnnxEmbedder(EmbedderSpec(str(folder)))

    assert np.array_equal(found.embed(["port"]), plain.embed(["passage: port"]))
    assert np.array_equal(found.embed_query("port"), plain.embed_query("query: port"))
    assert not np.array_equal(plain.embed(["port"]), embedder.embed(["port"]))
    assert len({found.fingerprint, plain.fingerprint, embedder.fingerprint}) == 3


def test_a_folder_without_a_model_is_refused(folder):
    (folder / "model.onnx").unlink()
    with pytest.raises(NotFound, match="Name its onnx_file"):
        OnnxEmbedder(EmbedderSpec(str(folder)))

    (folder / "model.onnx").write_text("not a model")
    with pytest.raises(InvalidInput, match="does not run"):
        OnnxEmbedder(EmbedderSpec(str(folder)))


def test_opening_an_idle_library_imports_nothing_heavy(tmp_path):
    program = f"""
import sys, pathlib
from library_of_context.governor.engine import Engine
Engine(pathlib.Path({str(tmp_path / "library.sqlite")!r}), "").close()
print(*{{"faiss", "numpy", "onnxruntime", "redis", "rq"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []


def test_a_program_can_end_while_a_daemon_thread_uses_the_model():
    program = """
import contextlib, sys, threading, time, types
from library_of_context import Unavailable
from library_of_context.text.embedding import OnnxEmbedder

class SlowToGo:
    def __del__(self, sleep=time.sleep):
        sleep(0.5)  # The model returns while Python is shutting down.

def embed_for_ever():
    with contextlib.suppress(Unavailable):
        embedder = OnnxEmbedder()
        started.set()
        while True:
            embedder.embed(["word " * 250])

sys.modules["slow"] = types.ModuleType("slow")
sys.modules["slow"].last = SlowToGo()
started = threading.Event()
threading.Thread(target=embed_for_ever, daemon=True).start()
started.wait()
time.sleep(0.1)
"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)

    assert (ended.returncode, ended.stderr) == (0, "")
