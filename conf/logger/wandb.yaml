# Any other argument of wandb.init can be added, as in +logger.notes=...
_target_: signdet.training.loggers.wandb_logger
project: ${oc.env:WANDB_PROJECT,signdet}
entity: null
group: ${sweep}
tags: []
offline: false
