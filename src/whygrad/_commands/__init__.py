"""What the `whygrad` command does."""


class CommandError(Exception):
    """A message for the user, with the cause and the next step."""
