"""Runs the cases of an exercise, recognises known mistakes and keeps progress."""

RESULT_TYPE = "application/vnd.whygrad.check+json"  # the machine-readable part of what `check` shows
