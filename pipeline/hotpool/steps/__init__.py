"""One module for each stage, each with a `steps(settings)` function; see `steps.base`."""
