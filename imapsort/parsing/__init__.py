"""Converts raw messages and mail files to headers, visible text and links."""
