weight_norm:
  _target_: lab.callbacks.WeightNorm
