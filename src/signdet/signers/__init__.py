"""Who is in which recording, from faces."""
