_target_: signdet.training.losses.Dice
smoothing: 1
