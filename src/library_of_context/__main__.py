"""``python -m library_of_context`` is ``libctx``."""

import sys

from library_of_context.interfaces.cli import main

if __name__ == "__main__":
    sys.exit(main())
