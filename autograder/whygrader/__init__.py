"""The command that grades a class. It has no public Python names."""
