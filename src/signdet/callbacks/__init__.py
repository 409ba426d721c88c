"""signdet's own Lightning callbacks."""
