"""One module a command. Heavy imports stay inside the command that needs them."""
