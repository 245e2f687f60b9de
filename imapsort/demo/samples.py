"""Generates synthetic mail for the demo and the tests. Every person, shop and address in it is fictional."""

import email.policy
import email.utils
import random
from email.message import EmailMessage
from typing import NamedTuple

USER_ADDRESS = "you@example.org"


class Topic(NamedTuple):
    senders: tuple[str, ...]
    subjects: tuple[str, ...]
    sentences: tuple[str, ...]


def _parse_topic(senders: str, subjects: str, sentences: str) -> Topic:
    return Topic(
        *(tuple(" ".join(item.split()) for item in text.split("|")) for text in (senders, subjects, sentences))
    )


HAM_TOPICS = (
    _parse_topic(
        "Ines Varga <ines@studio.example> | Tom Okafor <tom@studio.example> | Mei Lindqvist <mei@studio.example>",
        """Notes from the planning call | Draft for Thursday | Re: the footbridge drawings | Site visit next week |
        Budget review | Re: Project Heron schedule | Minutes, with two corrections""",
        """I have put the revised drawings in the shared folder. | Could we move the review to Thursday morning? |
        The surveyor thinks the east bank needs another look. | Thanks for the comments on the second draft. |
        Project Heron is about a week behind, mostly because of the permit. | I will bring the printed plans. |
        The council wants the report before their meeting. | Let me know whether the figures in table three add up. |
        We agreed to keep the timber deck and drop the canopy. | I am out on Friday, but Mei can answer questions.""",
    ),
    _parse_topic(
        "Dad <dad@family.example> | Rosa <rosa@family.example> | Uncle Piet <piet@mailbox.example>",
        "Sunday lunch | Photos from the lake | Re: train times | Grandma's birthday | The soup recipe | Back home",
        """We are thinking of lunch at one, if that suits you. | The children have not stopped talking about the lake. |
        Your train gets in at ten, so I will wait by the bakery. | Do you still have the blue casserole dish? |
        Grandma would like a quiet afternoon this year. | It rained all week, and the garden is grateful. |
        Use two leeks, and more pepper than seems wise. | Give us a ring when you are home.""",
    ),
    _parse_topic(
        "Choir list <list@choir.example> | Town Library <desk@library.example> | Class 4b <office@school.example>",
        """Rehearsal moved to the small hall | Your reservation is ready | Parents' evening | Rota for March |
        Reminder: two books due | Lost property""",
        """Rehearsal starts at seven, and the tenors are asked to come early. | Please bring a pencil and your score. |
        The book that you reserved is waiting at the front desk. | We are closed on Monday for stocktaking. |
        The class will visit the waterworks on Wednesday. | Pupils need a packed lunch and a raincoat. |
        Thank you to everyone who helped with the chairs. | The new rota is on the notice board.""",
    ),
)

_OFFER_TOPIC = _parse_topic(
    "Mega Deals <promo@deals.example> | Outlet Club <vip@outlet.example> | Best Price <offer@bargain.example>",
    """HUGE SALE: 70% off everything | Last chance: free shipping today | Exclusive discount just for you |
    Clearance sale ends tonight""",
    """Save up to 70% in our biggest clearance sale ever! | Free shipping on every order, today only! |
    Click here to claim your exclusive discount now! | Hurry, this limited offer ends at midnight! |
    Unbeatable prices, guaranteed, while stocks last! | Order now and get a free gift!""",
)
SPAM_TOPICS = (
    _OFFER_TOPIC,
    _parse_topic(
        "Prize Office <claims@winner.example> | Barrister Cole <cole@transfer.example> | Coin Profit <go@rich.example>",
        """CONGRATULATIONS, you have WON | Urgent business proposal | Earn $5,000 a week from home |
        Your payout is waiting | Double your bitcoin""",
        """You have been selected to receive a cash prize of $2,500,000! | Send your bank details to claim the funds. |
        This investment is 100% risk free, with guaranteed profit. | Act now, only a few places remain! |
        A small processing fee releases your million dollar inheritance. | Get rich with our secret crypto system!""",
    ),
    _parse_topic(
        "Account Security <alert@verify.example> | Parcel Service <track@redelivery.example>",
        "Your account has been suspended | Verify your password now | Delivery failed: pay the fee | FINAL WARNING",
        """Unusual activity was detected, and your account will be closed within 24 hours. |
        Click the link below to verify your password immediately. | Confirm your credit card to release the parcel. |
        Failure to update your billing information will result in suspension. | Dear customer, act now!""",
    ),
    _parse_topic(
        "Online Pharmacy <rx@pills.example> | Slim Fast Now <diet@miracle.example>",
        "Cheap meds, no prescription | Lose 20 pounds in a week | Miracle pills, 80% off",
        """Buy cheap pills online with no prescription needed! | Melt fat overnight with this miracle formula! |
        Discreet worldwide shipping and a money back guarantee! | Doctors hate this one secret trick! |
        Order now and get a free bottle!""",
    ),
)


class SampleMail:
    """Deterministic for a given seed, except for the Date field."""

    def __init__(self, seed: int = 1) -> None:
        self._random = random.Random(seed)

    def build_ham(self, subject: str = "", extra: str = "") -> bytes:
        return self._build_from_topic(self._random.choice(HAM_TOPICS), subject, extra, link="")

    def build_spam(self, subject: str = "", extra: str = "") -> bytes:
        link = f"http://click{self._random.randrange(999)}.offers.example/go?id={self._random.randrange(10**6)}"
        return self._build_from_topic(self._random.choice(SPAM_TOPICS), subject, extra, link)

    def build_newsletter(self, subject: str) -> bytes:
        """Build ham that is worded like spam, so that only a correction can identify it."""
        signature = "Spoke and Sprocket cycle shop: saddles, panniers and winter tyres."
        text = " ".join([*self._random.sample(_OFFER_TOPIC.sentences, 5), signature])
        return self.compose("Spoke and Sprocket <news@spokes.example>", subject, text, "http://spokes.example/go?id=7")

    def build_receipt(self, order_number: int) -> bytes:
        text = (
            f"Thank you for your order {order_number}. We have received your payment of 24.90 EUR, including VAT. "
            "Your receipt is below, and the book will be waiting at the front desk on Thursday."
        )
        return self.compose("Harbour Books <orders@books.example>", f"Your receipt for order {order_number}", text)

    def compose(self, sender: str, subject: str, text: str, link: str = "") -> bytes:
        domain = sender.rstrip(">").rpartition("@")[2]
        serial = f"{self._random.getrandbits(48):x}"
        message = EmailMessage(email.policy.SMTP)
        message["Received"] = f"from mail.{domain} by mx.example.org with ESMTPS id {serial}"
        message["From"] = sender
        message["To"] = USER_ADDRESS
        message["Subject"] = subject
        message["Date"] = email.utils.formatdate()
        message["Message-ID"] = f"<{serial}@{domain}>"
        if link:
            message.set_content(f'<p>{text}</p><p><a href="{link}">Click here</a></p>', subtype="html")
        else:
            message.set_content(text)
        return message.as_bytes()

    def _build_from_topic(self, topic: Topic, subject: str, extra: str, link: str) -> bytes:
        text = " ".join([*self._random.sample(topic.sentences, 4), extra]).strip()
        return self.compose(
            self._random.choice(topic.senders), subject or self._random.choice(topic.subjects), text, link
        )
