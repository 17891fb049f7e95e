"""Adds controls to drawings."""
