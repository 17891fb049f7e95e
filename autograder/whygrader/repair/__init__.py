"""Sets a student's work, whatever happened to its notebook, among the instructor's own cells."""
