"""Finds a model's files in a local folder or on the Hugging Face hub. Cached files need no network."""

from contextlib import suppress
from pathlib import Path

from library_of_context.core.errors import NotFound, Unavailable
from library_of_context.core.process_forks import whole_import

LOOKUP_SECONDS = 10


def model_file(model: str, name: str) -> Path:
    """Raises ``NotFound`` if the model lacks the file, and ``Unavailable`` if the model cannot be had."""
    missing = NotFound(f"The model {model!r} has no {name}. Name a model that does.")
    if (folder := Path(model).expanduser()).is_dir():
        if not (folder / name).is_file():
            raise missing
        return folder / name

    with whole_import():
        import huggingface_hub as hub
        import huggingface_hub.file_download

    try:
        match hub.try_to_load_from_cache(model, name):
            case str(cached):
                return Path(cached)
            case None:
                # Offline, this fails at once, where a download would keep trying for half a minute.
                with suppress(hub.errors.EntryNotFoundError):
                    hub.get_hf_file_metadata(hub.hf_hub_url(model, name), timeout=LOOKUP_SECONDS)
                return Path(hub.hf_hub_download(model, name, etag_timeout=LOOKUP_SECONDS))
    except hub.errors.LocalEntryNotFoundError as error:
        raise _unavailable(model, name, error) from error
    except hub.errors.EntryNotFoundError as error:
        raise missing from error
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        if type(error) is hub.errors.HfHubHTTPError and error.response.status_code == 404:
            raise missing from error  # A mirror's answer lacks the header that says what is missing.
        raise _unavailable(model, name, error) from error
    raise missing  # The cache remembers that the hub has no such file.


def _unavailable(model: str, name: str, error: Exception) -> Unavailable:
    if getattr(getattr(error, "response", None), "status_code", None) in (401, 403):
        return Unavailable(
            f"The hub refused {name} of {model!r}. Check the name. A gated or private model needs a token: "
            "accept its terms on huggingface.co, and set HF_TOKEN."
        )
    return Unavailable(
        f"{name} of {model!r} could not be fetched ({type(error).__name__}). "
        "Check the name and the connection to huggingface.co, or name a local folder."
    )
