"""`python -m jaxrules`."""

import sys

from jaxrules.cli import console

if __name__ == "__main__":
    sys.exit(console())
