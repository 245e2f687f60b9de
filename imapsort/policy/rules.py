"""Decides whether a new message stays in the Inbox. The first rule that applies decides."""

from collections.abc import Container
from typing import NamedTuple

from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.predictions import Prediction
from imapsort.domain.senders import Origin
from imapsort.policy.origins import build_origin
from imapsort.policy.reasons import build_reasons, format_ignored_trust
from imapsort.policy.senders import SenderAssessment, SenderTable
from imapsort.policy.trust import SenderList, has_other_address_as_name, is_own_address


class RuleContext(NamedTuple):
    senders: SenderTable
    is_trained: bool
    is_circuit_breaker_open: bool = False
    username: str = ""
    own_addresses: Container[str] = frozenset()
    trusted_senders: SenderList = SenderList()
    blocked_senders: SenderList = SenderList()
    staged_senders: Container[str] = frozenset()


def decide_message(
    message: ParsedMessage,
    prediction: Prediction,
    context: RuleContext,
    trusted_word: str = "",
    origin: Origin | None = None,
) -> Decision:
    """`origin` is that of `message`, if the caller has already built it."""
    sender = context.senders.assess_sender(message, origin or build_origin(message))
    is_own = _claims_own_address(message, context)
    # Spam often claims the recipient's own address, so that needs proof.
    is_trustworthy = sender.is_verified or not (is_own or sender.has_failed)
    trusted_entry = context.trusted_senders.find_entry(message.sender)
    automatic_rule = None if is_own and not sender.is_verified else _get_automatic_rule(message, sender, is_own)

    if trusted_word:
        rule, detail = Rule.TRUSTED_WORD, trusted_word
    else:
        rule, detail = _find_sender_rule(
            message.sender, sender, trusted_entry if is_trustworthy else "", automatic_rule, context
        ) or (_get_score_rule(prediction, context), "")

    reasons = build_reasons(rule, detail, prediction)
    if trusted_entry and not is_trustworthy and rule is not Rule.TRUSTED_WORD:
        reasons += (format_ignored_trust(trusted_entry, is_own_address=not sender.has_failed),)
    is_personal = sender.is_reply or (sender.is_correspondent and is_trustworthy)
    return Decision(rule, detail, prediction.score, prediction.threshold, reasons, is_personal=is_personal)


def _find_sender_rule(
    address: str, sender: SenderAssessment, trusted_entry: str, automatic_rule: Rule | None, context: RuleContext
) -> tuple[Rule, str] | None:
    if sender.forged_name:
        return Rule.FORGED, sender.forged_name
    blocked_entry = context.blocked_senders.find_entry(address)
    if trusted_entry and len(trusted_entry) >= len(blocked_entry):
        return Rule.TRUSTED_SENDER, trusted_entry
    if blocked_entry:
        return Rule.BLOCKED_SENDER, blocked_entry
    if address in context.staged_senders:
        return Rule.STAGED_SENDER, address
    if sender.is_reply and automatic_rule is not Rule.JUNKED_SENDER:
        return Rule.REPLY, ""
    return (automatic_rule, address) if automatic_rule else None


def _get_automatic_rule(message: ParsedMessage, sender: SenderAssessment, is_own: bool) -> Rule | None:
    rule = sender.rule.rule if sender.rule else None
    if rule is Rule.JUNKED_SENDER and is_own:
        return None
    # A correspondent does not send under another address's name. Calendars and alias services do, and authenticate.
    if rule is Rule.CORRESPONDENT and not sender.is_verified and has_other_address_as_name(message):
        return None
    return rule


def _get_score_rule(prediction: Prediction, context: RuleContext) -> Rule:
    if not context.is_trained:
        return Rule.UNTRAINED
    if not prediction.spam:
        return Rule.LOW_SCORE
    return Rule.HELD if context.is_circuit_breaker_open else Rule.HIGH_SCORE


def _claims_own_address(message: ParsedMessage, context: RuleContext) -> bool:
    """A username without a domain is the local part of the address to which the message was sent."""
    sender = message.sender
    return is_own_address(sender, context.username, context.own_addresses) or (
        sender in message.recipients and sender.rpartition("@")[0] == context.username.lower() != ""
    )
