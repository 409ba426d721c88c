"""From probabilities to metrics, intervals and segments."""
