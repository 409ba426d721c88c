_target_: signdet.training.loggers.csv_logger
