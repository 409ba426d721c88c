"""What a model sees of a recording, and where that is stored."""
