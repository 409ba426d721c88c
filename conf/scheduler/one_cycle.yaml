# Up to optimizer.lr, and then down to nearly zero at the last step.
_target_: torch.optim.lr_scheduler.OneCycleLR
max_lr: ${optimizer.lr}
pct_start: 0.15  # the share of the steps in which it rises
