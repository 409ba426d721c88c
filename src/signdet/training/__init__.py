"""Training one model with Lightning, and scoring it. `training.Training` is the way in."""
