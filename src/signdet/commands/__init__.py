"""One module for each command: the function that Python users call, and `main`, which prints.

Heavy imports stay inside the functions, so that `--help` answers at once.
"""
