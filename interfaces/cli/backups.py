from library_of_context.interfaces.cli import options


def register(commands: options.Commands) -> None:
    pass
