"""The statistics of a report: pooling runs, and the gaps between them. Nothing here draws."""
