"""The Python API, which `import signdet` offers by name."""
