"""Bounds on the work that one message can cause. docs/parsing.md states them for users."""

MAX_MESSAGE_BYTES = 40_000_000  # Above the 25 MB of attachments that most providers allow, once encoded.
MAX_HEADER_BYTES = 2_000_000
MAX_PART_HEADER_LINES = 500
MAX_FIELDS = 200
MAX_FIELD_BYTES = 2_000

MAX_HOPS = 6
MAX_HOP_BYTES = 200
MAX_AUTHENTICATION_RESULTS = 10
MAX_SIGNATURES = 4
MAX_DOMAIN_CHARS = 253
MAX_REFERENCED_IDS = 10
MAX_RECIPIENTS = 20
MAX_FILE_NAME_CHARS = 100

MAX_PARTS = 100
MAX_DEPTH = 10
MAX_TEXT_BYTES = 4_000_000  # Shared by a message's text parts, each of which may use half of the remainder.
MAX_DELIMITER_CANDIDATES = 40_000  # Lines that start with "--".
MAX_BASE64_RUNS = 40_000

MAX_HTML_TAGS = 10_000  # In one message.
MAX_HTML_ATTRIBUTES = 50_000
MAX_STYLE_RULES = 5_000
MAX_SELECTOR_COST = 2_000_000  # Elements visited by the selector engine, for one part.
MAX_TEXT_CHARS = 100_000
MAX_LINKS = 100
MAX_LINK_CHARS = 500
