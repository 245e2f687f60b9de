"""Builds the mailboxes that benchmarks/accuracy.py measures, from raw corpora."""

import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from email.message import EmailMessage
from html import escape
from pathlib import Path
from typing import NamedTuple

from imapsort.evaluation.corpus import read_labeled_files
from imapsort.parsing.message import parse_message

HISTORY_SHARE = 0.6
SALT_CHARS = 3_500
# Fields that the recipient's side writes. When corpora are mixed, they identify the corpus, and so the label.
_RECIPIENT_FIELDS = re.compile(
    rb"(?im)^(?:received(?:-spf)?|return-path|delivered-to|to|cc|arc-[\w-]+|x-(?!mailer:)[\w-]+):.*\n(?:[ \t].*\n)*"
)
_MIME_FIELDS = re.compile(rb"(?im)^(?:content-[\w-]+|mime-version):.*\n(?:[ \t].*\n)*")
_ROUTE_FIELD = re.compile(rb"(?im)^received:.*\n(?:[ \t].*\n)*")
_CYRILLIC_HOMOGLYPHS = str.maketrans("aceopxyABCEHKMOPTX", "асеорхуАВСЕНКМОРТХ")


class Mail(NamedTuple):
    is_spam: bool
    raw: bytes


class Scenario(NamedTuple):
    history: Sequence[Mail]  # Labeled by its folder, which may be wrong.
    arrivals: Sequence[Mail]


def read_corpus(directory: Path) -> list[Mail]:
    return [Mail(*item) for item in read_labeled_files(directory / "index")]


def select_class(corpus: Sequence[Mail], *, is_spam: bool) -> list[Mail]:
    return [mail for mail in corpus if mail.is_spam == is_spam]


def split_corpus(corpus: Sequence[Mail], junk_size: int) -> Scenario:
    """The history has all ham and the newest `junk_size` spam of the first part of `corpus`."""
    split_index = int(len(corpus) * HISTORY_SHARE)
    spam_indices = [index for index in range(split_index) if corpus[index].is_spam]
    expired_indices = set(spam_indices[: max(0, len(spam_indices) - junk_size)])
    return Scenario(
        [corpus[index] for index in range(split_index) if index not in expired_indices], corpus[split_index:]
    )


def draw_sample(corpus: Sequence[Mail], seed: int, ham_count: int, spam_count: int) -> Scenario:
    """The history is a random sample of `corpus`, and all other mail arrives later."""
    rng, selected = random.Random(seed), set()
    for is_spam, count in ((False, ham_count), (True, spam_count)):
        selected.update(rng.sample([index for index, mail in enumerate(corpus) if mail.is_spam == is_spam], count))
    return Scenario(
        [mail for index, mail in enumerate(corpus) if index in selected],
        [mail for index, mail in enumerate(corpus) if index not in selected],
    )


def iterate_recent_scenarios(directory: Path) -> Iterator[tuple[str, Scenario]]:
    personal, lists, discussion = (read_corpus(directory / name) for name in ("personal", "lists-mixed", "lists-ham"))
    shop_ham, shop_spam = select_class(personal, is_spam=False), select_class(personal, is_spam=True)
    list_ham, list_spam = select_class(lists, is_spam=False), select_class(lists, is_spam=True)
    arrivals = discussion[800:1000] + shop_ham + list_ham[::8] + shop_spam[70:]
    yield "work", _mix_corpora(discussion[:800] + shop_spam[:70], arrivals)
    for name, corpus, junk_sizes in (("personal", personal, (0, 10, 30)), ("lists", lists, (0, 10, 30, 100))):
        for junk_size in junk_sizes:
            yield f"{name}-junk-{junk_size}", split_corpus(corpus, junk_size)
    # No constant was chosen with the remaining scenarios. No other scenario has discussion[1000:].
    yield "new-lists", _mix_corpora(list_ham[:500] + list_spam[:30], discussion[1000:] + shop_spam)
    yield "shops-then-lists", _mix_corpora(personal, discussion[1000:] + list_spam[:600])
    yield "discussion-only", _mix_corpora(discussion[1000:1600], discussion[1600:] + shop_ham + list_spam[:600])


def _mix_corpora(history: Sequence[Mail], arrivals: Sequence[Mail]) -> Scenario:
    def normalize_recipient(mail: Mail) -> Mail:
        header, body = _split_message(mail.raw)
        return mail._replace(raw=b"To: user@example.com\n" + _RECIPIENT_FIELDS.sub(b"", header) + b"\n" + body)

    return Scenario(list(map(normalize_recipient, history)), list(map(normalize_recipient, arrivals)))


def _split_message(raw: bytes) -> tuple[bytes, bytes]:
    header, _, body = raw.replace(b"\r\n", b"\n").partition(b"\n\n")
    return header + b"\n", body


def build_first_day(corpus: Sequence[Mail], seed: int, junk_size: int = 200, spam_per_ham: float = 0.01) -> Scenario:
    """Return a new user's folders, with misfiled mail in both, and the provider's verdict on every message."""
    generator, split_index = random.Random(seed), int(len(corpus) * HISTORY_SHARE)
    ham, spam = ([index for index in range(split_index) if corpus[index].is_spam == label] for label in (False, True))
    older_spam = spam[:-junk_size]
    in_junk = dict.fromkeys(ham, False) | dict.fromkeys(spam[-junk_size:], True)
    in_junk |= dict.fromkeys(generator.sample(older_spam, min(len(older_spam), int(spam_per_ham * len(ham)))), False)
    in_junk |= dict.fromkeys(generator.sample(ham[-300:], junk_size // 100), True)
    history = [Mail(label, _add_verdict(corpus[index].raw, label)) for index, label in sorted(in_junk.items())]
    return Scenario(history, [mail._replace(raw=_add_verdict(mail.raw, False)) for mail in corpus[split_index:]])


def _add_verdict(raw: bytes, is_junk: bool) -> bytes:
    if not is_junk:
        return b"X-Spam-Flag: NO\nX-Provider-Folder: inbox\n" + raw
    return b"X-Spam-Flag: YES\nX-Provider-Folder: junk\n" + re.sub(rb"(?im)^subject: *", rb"\g<0>[SPAM] ", raw, count=1)


def migrate_provider(scenario: Scenario) -> Scenario:
    """The Inbox was copied from the old provider. Junk and all new mail came through the new one's servers."""

    def replace_route(mail: Mail) -> Mail:
        hop = b"Received: from edge.newhost.example by store.newhost.example (newmta) with lmtps; 1 Jan 2002 00:00\n"
        header, body = _split_message(mail.raw)
        # The first two fields are the last two hops, which are the provider's own.
        return mail._replace(raw=_ROUTE_FIELD.sub(hop, header, count=2) + b"\n" + body)

    history = [replace_route(mail) if mail.is_spam else mail for mail in scenario.history]
    return Scenario(history, list(map(replace_route, scenario.arrivals)))


def build_evasions(salt: str) -> Mapping[str, Callable[[EmailMessage, str], None]]:
    """Return functions that set the content of a message to a text. The first one does not disguise it."""
    salt = escape(salt[:SALT_CHARS])

    def set_html(template: str) -> Callable[[EmailMessage, str], None]:
        return lambda message, text: message.set_content(template.replace("TEXT", escape(text)), subtype="html")

    def set_text(transform: Callable[[str], str]) -> Callable[[EmailMessage, str], None]:
        return lambda message, text: message.set_content(transform(text))

    def set_calendar(message: EmailMessage, text: str) -> None:
        message.set_content("")
        event = f"BEGIN:VCALENDAR\nBEGIN:VEVENT\nDESCRIPTION:{' '.join(text.split())}\nEND:VEVENT\nEND:VCALENDAR\n"
        message.add_alternative(event, subtype="calendar")

    def set_attachment(message: EmailMessage, text: str) -> None:
        message.set_content("See attached.")
        message.add_attachment(f"<p>{escape(text)}</p>", subtype="html", filename="document.html")

    def set_image_first(message: EmailMessage, text: str) -> None:
        message.add_attachment(bytes(300_000), maintype="image", subtype="png", disposition="inline")
        message.add_attachment(text, disposition="inline")

    return {
        "none": set_text(str),
        "prose in a 2px font": set_html(f'<p style="font-size:2px">{salt}</p><p>TEXT</p>'),
        "prose hidden by a descendant selector": set_html(
            f"<style>div p {{display:none}}</style><div><p>{salt}</p></div><p>TEXT</p>"
        ),
        "Cyrillic look-alike letters": set_text(lambda text: text.translate(_CYRILLIC_HOMOGLYPHS)),
        "combining marks": set_text(lambda text: re.sub("[a-z]", "\\g<0>\u0332", text)),
        "spaced letters": set_text(lambda text: "  ".join(map(" ".join, text.split()))),
        "text in a calendar part": set_calendar,
        "text in an HTML attachment": set_attachment,
        "text after a large inline image": set_image_first,
    }


def replace_content(mail: Mail, set_content: Callable[[EmailMessage, str], None]) -> Mail:
    """Keep the header of `mail`, and give it new content that `set_content` builds from its visible text."""
    content = EmailMessage()
    set_content(content, parse_message(mail.raw).text[:3000].encode(errors="replace").decode())
    return mail._replace(raw=_MIME_FIELDS.sub(b"", _split_message(mail.raw)[0]) + content.as_bytes())
