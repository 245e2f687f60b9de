"""Training and scoring. Nothing here reaches a database or a server."""
