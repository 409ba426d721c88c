"""The page on which people check what a detector found, and its server."""
