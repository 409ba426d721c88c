_target_: conv_detector.ConvDetector
channels: 32
dropout: 0.2
