"""A result as an entry of a Redis stream. Whoever reads one trusts nothing about its shape."""

import json
from collections.abc import Mapping

from library_of_context.core.errors import InvalidInput
from library_of_context.workers.indexing import Failure, Outcome, Result

LONGEST_REASON = 200


def encode(result: Result) -> dict[str, str | bytes]:
    """Vectors travel as they are stored, each in a field named after its passage."""
    failures = {n: out.reason for n, out in result.outcomes.items() if isinstance(out, Failure)}
    head = json.dumps([result.library, result.lease, result.fingerprint, failures])
    return {"head": head} | {str(n): out for n, out in result.outcomes.items() if isinstance(out, bytes)}


def decode(fields: Mapping[bytes, bytes]) -> Result:
    try:
        library, lease, fingerprint, failures = json.loads(fields[b"head"])
        outcomes: dict[int, Outcome] = {int(n): data for n, data in fields.items() if n != b"head"}
        outcomes |= {int(n): Failure(_plain(reason)) for n, reason in failures.items()}
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise InvalidInput("It is not in this release's format.") from error
    return Result(_plain(library), _plain(lease), _plain(fingerprint), outcomes)


def _plain(value: object) -> str:
    return "".join(filter(str.isprintable, str(value)[:LONGEST_REASON]))
