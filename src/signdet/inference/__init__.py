"""Using a trained detector.

`inputs` says which files are read. A `detector` runs the `network` on one of them, and returns a
`prediction`. A `job` writes that, with its plots, clips and poses, and `folder` does so for many
inputs. `stream` takes one frame at a time.
"""
