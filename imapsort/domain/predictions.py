"""The output of the spam classifier."""

from enum import StrEnum
from typing import NamedTuple


class Signal(StrEnum):
    """A fact about a message that its words do not show. Each value is a clause that is shown to the user."""

    # Evidence of ham.
    NAME_MATCHES_DOMAIN = "the sender's name matches their domain"
    TEXT_NAMES_DOMAIN = "its text names the sender's site"
    AUTHENTICATED = "the sender's domain signed it"
    MANY_LINKS = "it has as many links as a newsletter"
    MANY_IMAGES = "it has as many pictures as a newsletter"
    PREVIEW_TEXT = "it has a preview line"
    REPLY = "it is part of a thread"
    HAM_ADDRESS = "you kept earlier mail from this address"
    HAM_DOMAIN = "you kept earlier mail from this domain"

    # Evidence of spam.
    NO_SENDER = "it has no valid sender address"
    RANDOM_ADDRESS = "the sender's address looks machine-made"
    HOSTED_SENDER = "the sender's domain is a free subdomain"
    NAME_MISMATCH = "the sender's name has nothing to do with their address"
    NAME_SHOWS_ADDRESS = "the sender's name shows another address"
    AUTHENTICATION_FAILED = "it failed the checks on who sent it"
    REPLY_TO_PROVIDER = "replies go to a different, free mailbox"
    UNDISCLOSED_RECIPIENTS = "its recipients are undisclosed"
    FALSE_REPLY = "its subject claims to be a reply"
    CAPITALIZED_SUBJECT = "its subject is in capitals"
    OBFUSCATED_TEXT = "it disguises its words"
    HIDDEN_TEXT = "it hides much of its text"
    LINK_WITHOUT_TEXT = "it has a link and hardly any text"
    DOCUMENT_WITHOUT_TEXT = "it has a document and no text"
    ACTIVE_ATTACHMENT = "it has a web page or a program attached"
    EXTERNAL_LINKS = "its links lead only to other sites"
    HOSTED_LINK = "it links to free hosting or a numeric address"
    SPAM_ADDRESS = "earlier mail from this address was spam"
    SPAM_DOMAIN = "earlier mail from this domain was spam"
    UNFAMILIAR_TLD = "the sender's domain has an unusual ending"
    LOOKALIKE_DOMAIN = "the sender's domain resembles one that you know"
    BORROWED_NAME = "it uses the name of a sender that you know, from another domain"
    FIRST_LIST_POST = "a new sender started a thread with it on a list that you read"


class Prediction(NamedTuple):
    score: float
    threshold: float
    spam: bool  # False while the classifier is not ready.
    # The remaining fields are set only if the score is above the threshold.
    signals: tuple[Signal, ...] = ()  # Those that raised the score, by descending weight.
    similar_spam_count: int = 0  # Learned spam that shares about half of its word bigrams or more.
