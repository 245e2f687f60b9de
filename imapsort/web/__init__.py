"""The review page: a Flask application that is served on loopback."""
