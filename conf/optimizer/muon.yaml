# Muon for the matrices, and AdamW for the other weights.
_target_: signdet.training.muon.Muon
lr: 1.0e-3
weight_decay: 1.0  # of the matrices
