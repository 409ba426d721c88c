"""Files, processes and code: what any job needs of the machine."""
