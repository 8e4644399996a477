"""Reads how an embedding model wants to be run, by the conventions of sentence-transformers and ONNX."""

import json
import re
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, Literal, TypeAlias, TypeVar

from library_of_context.core.errors import InvalidInput, NotFound
from library_of_context.text.hub import model_file

Pooling: TypeAlias = Literal["mean", "cls", "last", "max", "model"]
"""``model`` takes the graph's own ``sentence_embedding`` output. The others pool its first output."""

ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")

# Each mode has a name since sentence-transformers 5.4, and a flag before. Lengths are scaled away later.
_POOLINGS: dict[str, Pooling] = {
    **dict.fromkeys(("mean", "mean_tokens", "mean_sqrt_len_tokens"), "mean"),
    **dict.fromkeys(("cls", "cls_token"), "cls"),
    **dict.fromkeys(("max", "max_tokens"), "max"),
    "lasttoken": "last",
}
_FLAG = "pooling_mode_"
_KNOWN_MODULES = ("Transformer", "Pooling", "Normalize")
# A tensor's external_data entry in protobuf: the key "location", and then the length of its value.
_LOCATION = re.compile(rb"\x0a\x08location\x12([\x01-\x7f])")

_Json = TypeVar("_Json", dict[str, Any], list[Any])


def find_onnx_file(model: str) -> str:
    for name in ONNX_FILES:
        with suppress(NotFound):
            model_file(model, name)
            return name
    raise NotFound(
        f"The model {model!r} has none of {', '.join(ONNX_FILES)}. "
        "Name its onnx_file, or export it to ONNX and name that folder."
    )


def external_weights(model: str, onnx_file: str, graph: Path) -> list[Path]:
    """Fetches the files that hold the graph's weights, if it does not hold them itself."""
    data = graph.read_bytes()
    names = {data[found.end() : found.end() + found[1][0]] for found in _LOCATION.finditer(data)}
    paths = [PurePosixPath(onnx_file).parent / name.decode(errors="replace") for name in sorted(names)]
    if any(path.is_absolute() or ".." in path.parts for path in paths):
        raise InvalidInput(f"{onnx_file} of {model!r} names weights outside its folder. Name another model.")
    return [model_file(model, str(path)) for path in paths]


def pooling(model: str) -> Pooling:
    """For a graph that gives a vector for each token. Raises ``InvalidInput`` if more than pooling is due."""
    listed = _config(model, "modules.json", [])
    folders = {str(m.get("type")).rpartition(".")[2]: m.get("path") for m in listed if isinstance(m, dict)}
    config = _config(model, f"{folders.get('Pooling') or '1_Pooling'}/config.json", {})
    flagged = [key.removeprefix(_FLAG) for key, on in config.items() if on and key.startswith(_FLAG)]
    named = config.get("pooling_mode") or flagged or "mean"
    modes = [str(mode) for mode in (named if isinstance(named, list) else [named])]
    lacking = [f"a {name} layer" for name in folders if name not in _KNOWN_MODULES]
    if len(modes) > 1 or modes[0] not in _POOLINGS:
        lacking.append(f"{' and '.join(modes)} pooling")
    if lacking:
        raise InvalidInput(
            f"The model {model!r} needs {lacking[0]}, which its ONNX file lacks. "
            "Export it with a sentence_embedding output, or name a pooling to go without."
        )
    return _POOLINGS[modes[0]]


def prefixes(model: str) -> tuple[str, str]:
    """What goes before a query, and before a passage."""
    config = _config(model, "config_sentence_transformers.json", {})
    prompts = prompts if isinstance(prompts := config.get("prompts"), dict) else {}
    usual = prompts.get(str(config.get("default_prompt_name"))) or ""
    passage = prompts.get("passage") or prompts.get("document") or prompts.get("corpus")
    return prompts.get("query") or usual, passage or usual


def _config(model: str, name: str, empty: _Json) -> _Json:
    try:
        value = json.loads(model_file(model, name).read_bytes())
    except NotFound:
        return empty
    except ValueError:
        value = None
    if not isinstance(value, type(empty)):
        raise InvalidInput(f"{name} of {model!r} is not the JSON that it should be. Repair or remove it.")
    return value
