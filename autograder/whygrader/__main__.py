"""`python -m whygrader`."""

from whygrader._cli import main

raise SystemExit(main())
