"""Whether a model is on this machine. Asking causes no traffic."""

from pathlib import Path

from library_of_context.text.embedding import EmbedderSpec


def are_here(spec: EmbedderSpec) -> bool:
    """``spec`` names its ``onnx_file``, as the default does and as any that a library records."""
    names = ("tokenizer.json", str(spec.onnx_file))
    if (folder := Path(spec.name).expanduser()).is_absolute():
        return all((folder / name).is_file() for name in names)

    import huggingface_hub as hub

    return all(isinstance(hub.try_to_load_from_cache(spec.name, name), str) for name in names)
