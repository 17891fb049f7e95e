"""Each module follows one kind of symptom back to where it began. Several rules read each."""
