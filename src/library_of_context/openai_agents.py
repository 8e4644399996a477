"""The adapter for the OpenAI Agents SDK."""

from library_of_context.interfaces.frameworks.conversation import needing

with needing("openai-agents"):
    from library_of_context.interfaces.frameworks.openai_agents import GovernedModel

__all__ = ["GovernedModel"]
