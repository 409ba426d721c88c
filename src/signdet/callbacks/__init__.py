"""What happens around Lightning's training loop."""
