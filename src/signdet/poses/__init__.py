"""Poses: reading them, estimating them from video, and telling people apart.

Finding people takes four steps, with a module each: `detection` finds them in single frames,
`tracking` follows them, `people` chooses who is meant, and `estimation` gives their poses in a
video. A pose file has its poses already, and needs only the first three.
"""
