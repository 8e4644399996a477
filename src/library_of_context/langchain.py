"""The adapter for LangChain's agents."""

from library_of_context.interfaces.frameworks.conversation import needing

with needing("langchain"):
    from library_of_context.interfaces.frameworks.langchain import GovernorMiddleware

__all__ = ["GovernorMiddleware"]
