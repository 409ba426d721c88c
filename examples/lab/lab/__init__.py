"""A lab's own parts. docs/tutorials/own-parts.md explains them."""
