"""Turns a record, or a live graph, into the cards and links that `graph` shows."""
