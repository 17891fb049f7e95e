"""Reads what an instructor brings: a download, the notebooks in it, a roster. It writes nothing."""
