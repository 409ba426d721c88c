_target_: signdet.training.losses.CrossEntropy
