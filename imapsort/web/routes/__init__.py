"""One blueprint for each screen, and for each action that several screens share."""
