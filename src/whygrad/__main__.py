import sys

from whygrad._cli import main

sys.exit(main())
