"""The commands, with one module for each subject. Each module is listed in ``parser.GROUPS``."""
