"""Watches code run, on copies of its inputs, and writes a `Record`."""
