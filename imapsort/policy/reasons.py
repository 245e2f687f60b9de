"""Words a decision in plain sentences. The sentences can contain addresses and words from mail."""

from imapsort.domain.addresses import decode_domain
from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.predictions import Prediction
from imapsort.domain.senders import SenderRule
from imapsort.text import format_count

_MAX_SIGNALS = 3
_MIN_SIMILAR_SPAM = 2

_SENTENCES = frozendict(
    {
        Rule.HANDLED: "You had already read, answered, flagged or moved it.",
        Rule.PLACED: "It was moved into the Inbox, not newly delivered.",
        Rule.TRUSTED_WORD: "It contains a trusted word: {}.",
        Rule.FORGED: "It looks forged: earlier mail from {} passed the check of its sender, and this one failed it.",
        Rule.TRUSTED_SENDER: "It is from a trusted sender: {}.",
        Rule.BLOCKED_SENDER: "It is from a blocked sender: {}.",
        Rule.STAGED_SENDER: "Other mail from {} is in a staged batch that awaits your decision.",
        Rule.JUNKED_SENDER: "It is from a blocked sender: you junked mail from {}.",
        Rule.REPLY: "It answers a message that you sent.",
        Rule.RESCUED_SENDER: "You rescued mail from {}.",
        Rule.CORRESPONDENT: "It is from someone you wrote to: {}.",
        Rule.REGULAR_SENDER: "You regularly keep mail from {}.",
        Rule.UNTRAINED: "There is too little training to judge it yet.",
        Rule.LOW_SCORE: "It does not look enough like spam to be moved.",
        Rule.HELD: "It looks like spam, but moves are on hold.",
        Rule.HIGH_SCORE: "Its words and headers look like spam.",
        Rule.SWEPT: "You had it moved with `imapsort sweep`.",
    }
)
_ENTRY_SENTENCES = frozendict(
    {
        Rule.JUNKED_SENDER: "You junked their mail.",
        Rule.RESCUED_SENDER: "You rescued their mail.",
        Rule.CORRESPONDENT: "You wrote to them.",
        Rule.REGULAR_SENDER: "You regularly keep their mail.",
    }
)


def build_reasons(rule: Rule, detail: str, prediction: Prediction) -> tuple[str, ...]:
    """The prediction is described only if it decided, so that no sentence names a cause that was not one."""
    if rule not in (Rule.HIGH_SCORE, Rule.HELD):
        return (_format_rule(rule, detail),)
    sentences = [_format_rule(rule, detail)]
    sentences += [f"{signal[0].upper()}{signal[1:]}." for signal in prediction.signals[:_MAX_SIGNALS]]
    if prediction.similar_spam_count >= _MIN_SIMILAR_SPAM:
        sentences.append(f"It resembles {format_count(prediction.similar_spam_count, 'message')} in your known spam.")
    return tuple(sentences)


def format_ignored_trust(entry: str, *, is_own_address: bool) -> str:
    cause = "it uses your own address without proof" if is_own_address else "it failed the check of its sender"
    return f"Your trust in {format_sender(entry)} did not apply, because {cause}."


def list_reasons(decision: Decision | None) -> tuple[str, ...]:
    """Return the stored sentences. A decision that has none is worded from its rule."""
    if decision is None:
        return ("It was not judged.",)
    if decision.rule is Rule.SWEPT:
        return (_SENTENCES[Rule.SWEPT], *decision.reasons)
    return decision.reasons or (_format_rule(decision.rule, decision.detail),)


def format_reasons(decision: Decision | None) -> str:
    return " ".join(list_reasons(decision))


def format_entry_reason(entry: SenderRule) -> str:
    scope = " This applies only to mail that fails the check of its sender." if entry.is_for_failed_mail else ""
    return _ENTRY_SENTENCES[entry.rule] + scope


def format_sender(entry: str) -> str:
    """Show an internationalized domain in both forms, because the Unicode form alone could pass for another."""
    domain = entry.rpartition("@")[2]
    unicode_domain = decode_domain(domain)
    return entry if unicode_domain == domain else f"{entry.removesuffix(domain)}{unicode_domain} ({domain})"


def _format_rule(rule: Rule, detail: str) -> str:
    return _SENTENCES[rule].format(detail if rule is Rule.TRUSTED_WORD else format_sender(detail))
