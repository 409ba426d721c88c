# Lowers the rate when early_stopping.monitor has not improved for more than `patience` epochs.
_target_: torch.optim.lr_scheduler.ReduceLROnPlateau
factor: 0.5
patience: 1
