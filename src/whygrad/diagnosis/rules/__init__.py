"""One module for each cause. The engine finds the `RULE` of every module here."""
