"""Loading, validating and editing the configuration."""
