"""Feature extraction: hashed tokens and named signals."""
