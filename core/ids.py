"""Public ids: ten random lower-case letters, which cost a model about five tokens to read."""

import hashlib
import os

ID_LETTERS = 10


def new_id() -> str:
    return _spell(int.from_bytes(os.urandom(8)))


def derived_id(secret: bytes, *parts: object) -> str:
    """An id that looks random, but that anyone who has the secret can compute again."""
    return _spell(int.from_bytes(hashlib.blake2b(repr(parts).encode(), key=secret, digest_size=8).digest()))


def _spell(number: int) -> str:
    letters = []
    for _ in range(ID_LETTERS):
        number, index = divmod(number, 26)
        letters.append(chr(ord("a") + index))
    return "".join(letters)
