"""Accuracy measurement, through the same training loop and rules as live mail."""
