"""Reading a request's body, for every server here. No more than the limit is ever held."""

from starlette.requests import Request

from library_of_context.core import limits
from library_of_context.core.json_text import BodyTooLarge


async def read_body(request: Request) -> bytearray:
    if int(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise BodyTooLarge
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > limits.BODY_BYTES:
            data.clear()  # The error's traceback would keep it until the next collection.
            raise BodyTooLarge
    return data
