"""The classifier that assigns ham to a sort folder, or abstains."""
