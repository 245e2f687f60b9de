"""The sync pass: scan, plan, apply."""
