"""Using results: reading a run, exporting it, and applying its steps to other videos."""
