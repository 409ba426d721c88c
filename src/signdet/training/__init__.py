"""One training job, from a split corpus to a finished run."""
