"""What a model sees of a recording."""
