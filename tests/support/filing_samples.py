"""Synthetic mail on distinct topics, for the tests of filing."""

import random
from email.message import EmailMessage

from imapsort.parsing.message import parse_message

COMMON_WORDS = "the a and of to for with this that from your our is are will have please thanks today next"
TOPIC_WORDS = {
    "garden": "tomato compost seedling pruning mulch harvest greenhouse tulip soil watering perennial hedge",
    "shop": "order total payment card item quantity subtotal tax delivery address purchase refund",
    "chess": "gambit endgame bishop rook tournament rating opening pawn castle blitz checkmate puzzle",
    "family": "dinner weekend birthday grandma holiday school picnic cousin photos kitchen visit cake",
    "astronomy": "telescope nebula comet eclipse orbit galaxy eyepiece meteor planet aurora lunar mount",
}


def build_raw_message(topic, number, *, sender=None, text=None, **headers):
    """Keyword arguments become header fields, with "-" for "_"."""
    generator = random.Random(f"{topic} {number}")
    words = TOPIC_WORDS[topic].split()
    message = EmailMessage()
    message["From"] = sender or f"{topic}@{topic}.example"
    message["To"] = headers.pop("To", "reader@example.org")
    message["Subject"] = headers.pop("Subject", None) or f"{' '.join(generator.sample(words, 3))} {number}"
    message["Message-ID"] = f"<{topic}.{number}@{topic}.example>"
    for name, value in headers.items():
        message[name.replace("_", "-")] = value
    message.set_content(text or " ".join(generator.choices(words * 2 + COMMON_WORDS.split(), k=40)))
    return message.as_bytes()


def build_message(topic, number, **fields):
    return parse_message(build_raw_message(topic, number, **fields))
