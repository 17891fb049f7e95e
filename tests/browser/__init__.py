"""A package, so that its fixtures end with it: while Playwright is open, no other test could run an event loop."""
