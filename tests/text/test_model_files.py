"""A model is run as its own files say. The models here are tiny: a table with a row for each token."""

import hashlib
import json
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from library_of_context import EmbedderSpec, InvalidInput, LibraryOfContext, NotFound
from library_of_context.store import vectors
from library_of_context.store.connection import Store
from library_of_context.text.embedding import DEFAULT_EMBEDDER, ModelIdentity, OnnxEmbedder
from library_of_context.text.hub import model_file
from library_of_context.text.tokens import Tokenizer

TABLE = np.random.default_rng(1).normal(size=(30_522, 4)).astype(np.float32)
TEXT = "The ferry leaves at noon."


def make_model(folder, table=TABLE, *, pooled=False, weights=None, files=None):
    """``pooled`` adds a second output, the least of each dimension. ``weights`` names an external file."""
    nodes = [helper.make_node("Gather", ["table", "input_ids"], ["token_embeddings"])]
    outputs = [helper.make_tensor_value_info("token_embeddings", TensorProto.FLOAT, [1, "n", 4])]
    if pooled:
        nodes += [
            helper.make_node("ReduceMin", nodes[0].output, ["sentence_embedding"], axes=[1], keepdims=0)
        ]
        outputs += [helper.make_tensor_value_info("sentence_embedding", TensorProto.FLOAT, [1, 4])]
    ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "n"])
    graph = helper.make_graph(nodes, "tiny", [ids], outputs, [numpy_helper.from_array(table, "table")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    (folder / "onnx").mkdir(parents=True)
    onnx.save(model, folder / "onnx/model.onnx", save_as_external_data=bool(weights), location=weights)
    shutil.copy(model_file(DEFAULT_EMBEDDER.name, "tokenizer.json"), folder)
    for name, content in (files or {}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return str(folder)


def expected(pool):
    ids = Tokenizer(model_file(DEFAULT_EMBEDDER.name, "tokenizer.json")).ids(TEXT, framed=True)
    vector = pool(TABLE[ids])
    return pytest.approx(vector / np.linalg.norm(vector), abs=1e-5)


def embedded(name, **settings):
    return OnnxEmbedder(EmbedderSpec(name, **settings)).embed([TEXT])[0]


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode": "cls", "include_prompt": True}, lambda rows: rows[0]),
        ({"pooling_mode": ["lasttoken"]}, lambda rows: rows[-1]),
        ({"pooling_mode_max_tokens": True, "pooling_mode_mean_tokens": False}, lambda rows: rows.max(0)),
        ({"include_prompt": True}, lambda rows: rows.mean(0)),
    ],
)
def test_pooling_is_read_in_the_old_and_the_new_spelling(tmp_path, config, pool):
    assert embedded(make_model(tmp_path, files={"1_Pooling/config.json": config})) == expected(pool)


DENSE = {"modules.json": [{"path": "2_Dense", "type": "sentence_transformers.models.Dense"}]}


def test_the_models_own_sentence_output_wins_unless_a_pooling_is_named(tmp_path):
    name = make_model(tmp_path, pooled=True, files=DENSE)

    assert embedded(name) == expected(lambda rows: rows.min(0))
    assert embedded(name, pooling="mean") == expected(lambda rows: rows.mean(0))


@pytest.mark.parametrize(
    ("files", "settings", "cause"),
    [
        (DENSE, {}, "a Dense layer"),
        ({"1_Pooling/config.json": {"pooling_mode": "weightedmean"}}, {}, "weightedmean pooling"),
        ({"1_Pooling/config.json": {"pooling_mode": ["cls", "mean"]}}, {}, "cls and mean pooling"),
        ({"modules.json": "nonsense"}, {}, "Repair or remove"),
        ({}, {"pooling": "model"}, "no sentence_embedding"),
    ],
)
def test_a_model_that_would_give_other_vectors_than_its_own_is_refused(tmp_path, files, settings, cause):
    with pytest.raises(InvalidInput, match=cause):
        embedded(make_model(tmp_path, files=files), **settings)


def test_external_weights_are_part_of_the_fingerprint(tmp_path):
    names = [make_model(tmp_path / str(n), TABLE + n, weights="model.onnx_data") for n in (0, 1)]

    assert len({OnnxEmbedder(EmbedderSpec(name)).fingerprint for name in names}) == 2
    (tmp_path / "0/onnx/model.onnx_data").unlink()
    with pytest.raises(NotFound, match=r"no onnx/model\.onnx_data"):
        embedded(names[0])


def test_weights_outside_the_models_folder_are_refused(tmp_path):
    name, graph = make_model(tmp_path, weights="aa_weights"), tmp_path / "onnx/model.onnx"
    graph.write_bytes(graph.read_bytes().replace(b"aa_weights", b"../weights"))

    with pytest.raises(InvalidInput, match="outside its folder"):
        embedded(name)


@pytest.mark.parametrize("named", [lambda name: None, EmbedderSpec])
def test_a_library_goes_on_with_its_model_as_format_1_recorded_it(tmp_path, path, named):
    name = make_model(tmp_path / "model", pooled=True, weights="model.onnx_data")
    before = OnnxEmbedder(EmbedderSpec(name, pooling="mean"))
    with closing(Store(path)) as store, store.writing() as db:
        vectors.adopt_model(db, replace(ModelIdentity.of(before), fingerprint=before.graph_fingerprint))

    with LibraryOfContext(path, embedder=named(name)) as library:
        library.add(TEXT)
        assert library.flush()
        assert library.engine.model.embed_query(TEXT) == expected(lambda rows: rows.mean(0))


@pytest.fixture
def fetch(tmp_path, monkeypatch):
    """Embeds in a new process, whose hub is a local one that has ``our/model`` and gates all others."""
    make_model(tmp_path / "model", weights="model.onnx_data")

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            model, _, name = self.path.partition("/resolve/")
            file = tmp_path / "model" / name.partition("/")[2]
            data = file.read_bytes() if file.is_file() else b""
            status, error = (200, "") if data else (404, "EntryNotFound")
            status, error = (status, error) if model == "/our/model" else (401, "GatedRepo")
            self.send_response(status)
            self.send_header("X-Error-Code", error)
            self.send_header("X-Repo-Commit", "1" * 40)
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data if self.command == "GET" else b"")

        do_HEAD = do_GET

    program = (
        "import sys; from library_of_context.text.embedding import *;"
        f"print(OnnxEmbedder(EmbedderSpec(sys.argv[1])).embed([{TEXT!r}])[0].tolist())"
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield lambda name: subprocess.run(
            [sys.executable, "-c", program, name], capture_output=True, text=True
        )
        hub.shutdown()


def test_external_weights_are_fetched_from_the_hub(fetch):
    run = fetch("our/model")

    assert run.returncode == 0, run.stderr
    assert json.loads(run.stdout) == expected(lambda rows: rows.mean(0))


def test_a_gated_model_asks_for_a_token(fetch):
    assert "set HF_TOKEN" in fetch("their/model").stderr
