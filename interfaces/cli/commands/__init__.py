"""The commands, a subject a module. Each module is listed in ``running.GROUPS``."""
