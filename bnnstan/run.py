"""`python -m bnnstan.run STUDY`."""

import sys

from bnnstan.cli.study import main

if __name__ == "__main__":
    sys.exit(main())
