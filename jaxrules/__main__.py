"""`python -m jaxrules`."""

import sys

from jaxrules.cli import main

if __name__ == "__main__":
    sys.exit(main())
