"""A lab's own parts. docs/own-parts.md explains them."""
