"""From overrides to a typed config, and from that to objects."""
