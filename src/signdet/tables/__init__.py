"""Other people's tables of recordings: reading, auditing and splitting them."""
