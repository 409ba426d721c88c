"""Split schemes, and the audit of anybody's split."""
