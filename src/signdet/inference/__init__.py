"""Using a trained detector.

A prediction goes through these modules in order:

    inputs         which files are read, and what their outputs are called
    detector       input, people, features, probabilities, segments
    probabilities  the network's part of that, as ONNX (`exported`) or in torch (`in_torch`)
    prediction     the result, and its form as JSON, CSV, ELAN tiers and plots
    job            one input's output and plots; `video_files` has its clips and poses
    folder         many inputs, and their summary

`stream` does the same for one frame at a time.
"""
