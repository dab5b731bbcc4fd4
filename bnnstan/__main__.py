import sys

from bnnstan.cli import main

sys.exit(main())
