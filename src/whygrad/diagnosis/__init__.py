"""Reads a record and returns findings, with one rule for each cause."""
