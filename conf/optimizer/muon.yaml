# Muon for the matrices, and AdamW for the other weights.
_target_: signdet.training.muon.Muon
lr: 1.0e-3
weight_decay: null  # of the matrices; null is 1000 / the seconds in train, from 0.1 to 2
