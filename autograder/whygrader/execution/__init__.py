"""Runs a submission's cells, apart from the course and within caps. It knows nothing of grades."""
