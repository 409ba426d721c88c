_target_: lab.models.EncoderDetector
encoder:
  _target_: lab.encoders.GruEncoder
  width: 16
  layers: 1
activation:
  _target_: torch.nn.GELU
