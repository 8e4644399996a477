"""The providers' message formats, and how callers' input becomes messages in one of them."""

from library_of_context.core.formats.anthropic import AnthropicMessages
from library_of_context.core.formats.base import MessageFormat
from library_of_context.core.formats.openai import ChatCompletions
from library_of_context.core.formats.responses import Responses
from library_of_context.core.records import FormatName

FORMATS: dict[FormatName, MessageFormat] = {
    "openai": ChatCompletions(),
    "responses": Responses(),
    "anthropic": AnthropicMessages(),
}
