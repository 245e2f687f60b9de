"""Times each feature through its user interface, with the peers in the same run."""
