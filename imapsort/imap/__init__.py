"""The IMAP client: connections, folder layout, change detection, fetching, moves and IDLE."""
