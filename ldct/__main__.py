import sys

from ldct.cli import main

sys.exit(main())
