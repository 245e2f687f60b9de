"""Types shared by all layers."""
