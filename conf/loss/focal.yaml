_target_: signdet.training.losses.Focal
gamma: 2
