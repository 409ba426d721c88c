"""The page, tables and figures: drawing, and no statistics."""
