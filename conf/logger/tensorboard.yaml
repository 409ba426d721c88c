_target_: signdet.training.loggers.tensorboard_logger
