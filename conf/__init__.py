"""Hydra configs, installed as `signdet.conf`."""
