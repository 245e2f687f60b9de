"""In-memory IMAP servers that imitate the documented behavior of hosted providers."""
