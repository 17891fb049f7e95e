"""What each kind of node computes in backward."""
