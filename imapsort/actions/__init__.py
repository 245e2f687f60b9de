"""User commands, independent of the front end."""
