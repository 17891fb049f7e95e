"""`whygrader grade`: from a download's files, through repair and execution, to nbgrader's folders and gradebook."""
