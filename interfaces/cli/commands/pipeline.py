"""Commands that run and repair indexing: ``redis``, ``dispatch``, ``work``, ``supervise`` and others."""

from __future__ import annotations

import argparse
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from library_of_context.core import settings
from library_of_context.core.errors import InvalidInput
from library_of_context.interfaces.cli.options import (
    Commands,
    add_database_option,
    existing_database,
    setting_help,
)

if TYPE_CHECKING:
    from library_of_context.text.embedding import EmbedderSpec

_SPEC_FIELDS = ("onnx_file", "pooling", "query_prefix", "passage_prefix", "max_tokens")


def register(commands: Commands) -> None:
    redis = _add_command(commands, "redis", "run the library's private Redis")
    redis.add_argument("--url", action="store_true", help="print its URL and exit")
    redis.set_defaults(run=_redis)

    for name, summary, model, run in (
        ("dispatch", "hand indexing jobs to workers", "the model of a new library", _dispatch),
        ("work", "embed texts for dispatchers", "the only model to use (default: each library's)", _work),
    ):
        parser = _add_command(commands, name, summary)
        parser.add_argument(
            "--redis-url", metavar="URL", help=setting_help("Redis", "REDIS_URL", "the library's private one")
        )
        parser.add_argument("--embedder", metavar="NAME", help=f"a hub name or folder: {model}")
        _add_spec_options(parser)
        parser.set_defaults(run=run)

    summary = "run redis, dispatch or work, and start it again whenever it ends"
    supervise = commands.add_parser("supervise", help=summary, description=f"{summary.capitalize()}.")
    supervise.add_argument("service", choices=["redis", "dispatch", "work"])
    supervise.add_argument("flags", nargs=argparse.REMAINDER, help="passed on to it")
    supervise.set_defaults(run=_supervise)

    _add_command(commands, "retry", "queue quarantined records again").set_defaults(run=_retry)

    embedder = _add_command(
        commands, "embedder", "switch the library to another model, and rebuild its vectors"
    )
    embedder.add_argument("embedder", metavar="NAME", help="a hub name or folder")
    _add_spec_options(embedder)
    embedder.set_defaults(run=_switch)


def _add_command(commands: Commands, name: str, summary: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
    add_database_option(parser)
    return parser


def _add_spec_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how to run the model (default: as its own files say)")
    group.add_argument("--onnx-file", metavar="FILE", help="the path inside the model's folder")
    group.add_argument("--pooling", choices=["mean", "cls", "last", "max", "model"])
    group.add_argument("--query-prefix", metavar="TEXT")
    group.add_argument("--passage-prefix", metavar="TEXT")
    group.add_argument("--max-tokens", metavar="N", type=int, help="where a text is cut (default: 256)")


def _redis(arguments: argparse.Namespace) -> None:
    from library_of_context.ops import private_redis

    if arguments.url:
        print(private_redis.url(settings.database_path(arguments.db)))
    else:
        private_redis.become(settings.database_path(arguments.db))


def _dispatch(arguments: argparse.Namespace) -> None:
    stop = _start_service()
    from library_of_context.ops import pipeline

    pipeline.dispatch(settings.database_path(arguments.db), _redis_url(arguments), _choice(arguments), stop)


def _work(arguments: argparse.Namespace) -> None:
    stop = _start_service()
    from library_of_context.workers.model import open_embedder
    from library_of_context.workers.worker import Worker

    redis_url, choice = _redis_url(arguments), _choice(arguments)
    Worker(redis_url, open_embedder(choice) if choice else None).run(stop)


def _supervise(arguments: argparse.Namespace) -> int:
    stop = _start_service()
    from library_of_context.ops import private_redis
    from library_of_context.ops.supervisor import supervise

    if arguments.service == "redis":
        private_redis.program()  # If it is not installed, restarts cannot help.
    # Started as this was, so that the service has its usual name in a list of processes.
    program = sys.argv[:1] if Path(sys.argv[0]).name == "libctx" else ["-m", "library_of_context"]
    return supervise([sys.executable, *program, arguments.service, *arguments.flags], stop)


def _retry(arguments: argparse.Namespace) -> None:
    from library_of_context.ops import pipeline

    retried = pipeline.retry_quarantined(existing_database(arguments))
    print(f"Records queued again: {retried:,}.")


def _switch(arguments: argparse.Namespace) -> None:
    from library_of_context.ops import pipeline

    queued = pipeline.switch_embedder(settings.database_path(arguments.db), _choice(arguments))
    print(f"The library now uses {arguments.embedder}. Records queued for new vectors: {queued:,}.")


def _redis_url(arguments: argparse.Namespace) -> str:
    from library_of_context.core import redis_names
    from library_of_context.ops import private_redis

    url = settings.redis_url(arguments.redis_url) or private_redis.url(settings.database_path(arguments.db))
    redis_names.server(url)
    return url


def _choice(arguments: argparse.Namespace) -> str | EmbedderSpec | None:
    from library_of_context.text.embedding import EmbedderSpec

    name: str | None = arguments.embedder
    given = {field: value for field in _SPEC_FIELDS if (value := getattr(arguments, field)) is not None}
    if not given:
        return name
    if name is None:
        raise InvalidInput(
            f"--{next(iter(given)).replace('_', '-')} describes a model; name it with --embedder."
        )
    return EmbedderSpec(name, **given)


def _start_service() -> threading.Event:
    """Logs to stderr, and returns an event that SIGTERM and Ctrl-C set. A second Ctrl-C does not wait."""
    import logging

    logging.getLogger("library_of_context").setLevel(logging.INFO)
    stop = threading.Event()

    def request_stop(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        # The interrupted code may hold the event's lock, so another thread has to set it.
        threading.Thread(target=stop.set).start()

    signal.signal(signal.SIGTERM, request_stop)
    signal.signal(signal.SIGINT, request_stop)
    return stop
