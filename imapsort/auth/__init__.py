"""Passwords, OAuth tokens and the OS keyring."""
