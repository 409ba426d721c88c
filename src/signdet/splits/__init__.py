"""Split schemes, and the checks that a split does not leak."""
