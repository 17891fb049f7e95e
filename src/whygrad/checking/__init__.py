"""Runs the cases of an exercise, recognises known mistakes and keeps progress."""
