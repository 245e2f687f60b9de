"""The pure decision, on an in-memory sender table."""

import pytest

from imapsort.domain.corrections import Correction, CorrectionKind, CorrectionStatus
from imapsort.domain.decisions import Decision, Rule
from imapsort.domain.predictions import Prediction
from imapsort.domain.senders import Act, ActKind, Authentication
from imapsort.parsing.message import parse_message
from imapsort.policy.labeling import EXPLICIT_HAM, EXPLICIT_SPAM, INFERRED_HAM, INFERRED_SPAM, WEAK_HAM
from imapsort.policy.origins import build_origin
from imapsort.policy.reasons import format_reasons
from imapsort.policy.rules import RuleContext, decide_message
from imapsort.policy.senders import SenderTable
from imapsort.policy.trust import SenderList

SHOP = "orders@shop.example"
PASS = "Authentication-Results: mx1.provider.example; dmarc=pass"
FAIL = "Authentication-Results: mx2.provider.example; dmarc=fail"
UNSIGNED = "Authentication-Results: mx1.provider.example; spf=pass smtp.mailfrom=evil.example; dmarc=none"
SPF_FAIL = "Authentication-Results: mx1.provider.example; spf=fail smtp.mailfrom=shop.example"
FOREIGN_PASS = "Authentication-Results: evil.example; dmarc=pass"
SPAM_PREDICTION = Prediction(1, 0.4, True)

# The label and correction of each kind of message in a history.
MESSAGE_STEPS = {
    "kept": (INFERRED_HAM, None, None),
    "unread": (WEAK_HAM, None, None),
    "spam": (INFERRED_SPAM, None, None),
    "junk": (EXPLICIT_SPAM, CorrectionKind.REPORT, CorrectionStatus.APPLIED),
    "staged-junk": (None, CorrectionKind.REPORT, CorrectionStatus.STAGED),
    "confirm": (EXPLICIT_SPAM, CorrectionKind.CONFIRM, CorrectionStatus.ACCEPTED),
    "rescue": (EXPLICIT_HAM, CorrectionKind.RESCUE, CorrectionStatus.APPLIED),
}
ACT_STEPS = {"write": ActKind.WRITE, "untrust": ActKind.REMOVE_TRUST, "unblock": ActKind.REMOVE_BLOCK}
FIELDS = {"": "X-None: 1", "pass": PASS, "fail": FAIL, "unsigned": UNSIGNED, "spf": SPF_FAIL, "foreign": FOREIGN_PASS}


def build_message(sender, *fields):
    return parse_message("\n".join([*fields, f"From: {sender}", "", "Hello"]).encode())


def build_table(history, sender=SHOP):
    """`history` lists steps in time order, as in "kept:pass junk". The provider's authserv-id is already learned."""
    table = SenderTable()
    for number in range(20):
        table.record_message(-number, build_message(f"a@other{number}.example", PASS), 0, INFERRED_HAM)
    for time, step in enumerate(history.split(), 1):
        name, _, authentication = step.partition(":")
        if name in ACT_STEPS:
            table.add_act(sender, Act(time, ACT_STEPS[name]))
            continue
        label, kind, status = MESSAGE_STEPS[name]
        correction = kind and Correction(kind=kind, created_at=time, label=label, status=status)
        table.record_message(time, build_message(sender, FIELDS[authentication]), time, label, correction)
    return table


def decide(message, table=None, **context):
    return decide_message(message, SPAM_PREDICTION, RuleContext(table or SenderTable(), True, **context))


@pytest.mark.parametrize(
    ("history", "authentication", "expected_rule"),
    [
        ("kept " * 4, "", Rule.HIGH_SCORE),
        ("kept " * 5, "", Rule.REGULAR_SENDER),
        ("kept:pass " * 3, "pass", Rule.REGULAR_SENDER),
        ("kept:foreign " * 3, "foreign", Rule.HIGH_SCORE),
        ("unread " * 9, "", Rule.HIGH_SCORE),
        ("kept " * 5 + "spam", "", Rule.HIGH_SCORE),
        ("kept " * 5 + "unread " * 30, "", Rule.REGULAR_SENDER),
        ("spam spam confirm", "", Rule.HIGH_SCORE),
        ("junk", "", Rule.JUNKED_SENDER),
        ("junk", "fail", Rule.JUNKED_SENDER),
        ("staged-junk", "", Rule.HIGH_SCORE),
        ("rescue staged-junk", "", Rule.RESCUED_SENDER),
        ("rescue junk", "", Rule.HIGH_SCORE),
        ("rescue junk junk", "", Rule.JUNKED_SENDER),
        ("kept junk kept junk", "", Rule.HIGH_SCORE),
        ("kept junk write junk", "", Rule.HIGH_SCORE),
        ("kept junk " + "kept " * 5, "", Rule.REGULAR_SENDER),
        ("junk unblock", "", Rule.HIGH_SCORE),
        ("junk unblock junk", "", Rule.JUNKED_SENDER),
        ("write untrust " + "kept " * 5, "", Rule.HIGH_SCORE),
        ("write untrust rescue", "", Rule.RESCUED_SENDER),
        ("write junk:fail", "", Rule.CORRESPONDENT),
        ("write junk:fail unblock", "", Rule.CORRESPONDENT),
        ("write junk:fail untrust", "fail", Rule.JUNKED_SENDER),
        ("junk:fail write", "fail", Rule.HIGH_SCORE),
        ("rescue:fail write", "fail", Rule.RESCUED_SENDER),
        ("write", "fail", Rule.HIGH_SCORE),
        ("write", "spf", Rule.CORRESPONDENT),
        ("kept:pass " * 2, "fail", Rule.HIGH_SCORE),
        ("kept:pass " * 3, "fail", Rule.FORGED),
        ("kept:pass " * 3, "spf", Rule.FORGED),
        ("kept:pass " * 3, "unsigned", Rule.HIGH_SCORE),
        ("kept:pass " * 3 + "spam:fail " * 30, "fail", Rule.FORGED),
        ("kept:pass " * 3 + "junk:unsigned " * 2, "pass", Rule.REGULAR_SENDER),
        ("kept:unsigned " + "kept:pass " * 3, "fail", Rule.HIGH_SCORE),
        ("kept:foreign " * 3, "fail", Rule.HIGH_SCORE),
        ("kept:fail " * 5, "fail", Rule.REGULAR_SENDER),
    ],
)
def test_history_decides(history, authentication, expected_rule):
    assert decide(build_message(SHOP, FIELDS[authentication]), build_table(history)).rule is expected_rule


@pytest.mark.parametrize(
    ("history", "expected_rule"),
    [
        ("kept " * 5, Rule.HIGH_SCORE),
        ("write", Rule.HIGH_SCORE),
        ("junk", Rule.HIGH_SCORE),
        ("rescue", Rule.RESCUED_SENDER),
    ],
)
def test_a_lists_shared_address_is_trusted_only_after_a_rescue(history, expected_rule):
    message = build_message(f"Bob <{SHOP}>", f"List-Post: <mailto:{SHOP}>")
    assert decide(message, build_table(history)).rule is expected_rule


@pytest.mark.parametrize(("domain", "expected_rule"), [("shop.example", Rule.FORGED), ("gmail.com", Rule.HIGH_SCORE)])
def test_a_shared_domain_has_no_authentication_history(domain, expected_rule):
    table = build_table("kept:pass " * 5, f"ann@{domain}")
    assert decide(build_message(f"bob@{domain}", FAIL), table).rule is expected_rule


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        (["spf=pass smtp.mailfrom=shop.example; dmarc=bestguesspass header.from=shop.example"], Authentication.PASSED),
        (["a.icloud.com; arc=none", "b.icloud.com; dkim=pass header.d=mail.shop.example"], Authentication.PASSED),
        (["mx.example; dkim=pass header.d=evil.example; dmarc=none"], Authentication.NONE),
        (["mx.example; dmarc=pass header.from=evil.example"], Authentication.NONE),
        (["mx.example; spf=none", "evil.example; dmarc=pass"], Authentication.NONE),
        (["mx.example; dmarc=fail", "mx.example; dmarc=pass"], Authentication.DMARC_FAILED),
        (["mx.example; dmarc=pass", "lists.example; dmarc=fail"], Authentication.PASSED),
        (["mx.example; spf=fail smtp.mailfrom=shop.example; dmarc=temperror"], Authentication.UNKNOWN),
    ],
)
def test_only_the_last_servers_aligned_results_pass(results, expected):
    message = build_message(SHOP, *(f"Authentication-Results: {result}" for result in results))
    assert build_origin(message).authentication is expected


@pytest.mark.parametrize(
    ("sender", "expected_rule"),
    [
        ("alerts@mail.bank.example", Rule.TRUSTED_SENDER),
        ("Bank <alerts(billing)@bank.example>", Rule.TRUSTED_SENDER),
        ('"ann@school.example (Calendar)" <calendar@bank.example>', Rule.TRUSTED_SENDER),
        ("a@xn--bcher-kva.example", Rule.TRUSTED_SENDER),
        ("a@bücher.example", Rule.TRUSTED_SENDER),
        ("ads@bank.example", Rule.BLOCKED_SENDER),
        ("a@offers.bank.example", Rule.BLOCKED_SENDER),
        ("adviser@offers.bank.example", Rule.TRUSTED_SENDER),
        ('"alerts@bank.example" <a@evil.example>', Rule.HIGH_SCORE),
    ],
)
def test_the_most_specific_entry_decides_and_trust_wins_a_tie(sender, expected_rule):
    trusted = SenderList(["@bank.example", "@bücher.example", "adviser@offers.bank.example"])
    blocked = SenderList(["ads@bank.example", "@offers.bank.example", "@xn--bcher-kva.example"])
    assert decide(build_message(sender), trusted_senders=trusted, blocked_senders=blocked).rule is expected_rule


@pytest.mark.parametrize(
    ("sender", "field", "expected_rule"),
    [
        ("john@work.example", "To: john@home.example", Rule.TRUSTED_SENDER),
        ("john@home.example", "To: john@home.example", Rule.HIGH_SCORE),
        ("john@home.example", f"To: john@home.example\n{PASS}", Rule.TRUSTED_SENDER),
    ],
)
def test_only_the_users_own_address_needs_authentication(sender, field, expected_rule):
    trusted = SenderList(["@work.example", "@home.example"])
    decision = decide(build_message(sender, field), build_table(""), username="john", trusted_senders=trusted)
    assert decision.rule is expected_rule


def test_a_correspondents_mail_is_personal_whatever_the_rule():
    trusted = SenderList([SHOP])
    assert decide(build_message(SHOP), build_table("write"), trusted_senders=trusted).is_personal
    assert not decide(build_message(SHOP), build_table("rescue"), trusted_senders=trusted).is_personal


def test_the_prediction_is_described_only_if_it_decided():
    prediction = Prediction(1, 0.4, True, ("its links lead only to other sites",), 14)
    message, context = build_message(SHOP), RuleContext(SenderTable(), True)
    assert format_reasons(decide_message(message, prediction, context)) == (
        "Its words and headers look like spam. Its links lead only to other sites. "
        "It resembles 14 messages in your known spam."
    )
    assert format_reasons(decide_message(message, prediction, context, "{Heron}")) == (
        "It contains a trusted word: {Heron}."
    )


def test_every_rule_has_its_own_sentence_for_decisions_without_stored_reasons():
    assert len({format_reasons(Decision(rule, SHOP)) for rule in Rule}) == len(Rule)
    assert format_reasons(Decision(Rule.TRUSTED_SENDER, "@xn--bcher-kva.example")) == (
        "It is from a trusted sender: @bücher.example (xn--bcher-kva.example)."
    )


@pytest.mark.parametrize(("reported_indices", "is_blocked"), [((3, 4), True), ((2, 4), False), ((1, 2), False)])
def test_two_late_reports_block_only_if_no_kept_message_arrived_since_the_first(reported_indices, is_blocked):
    table, message = build_table("kept " * 4), build_message(SHOP)
    for index in reported_indices:
        report = Correction(kind=CorrectionKind.REPORT, created_at=100 + index, label=EXPLICIT_SPAM)
        table.record_message(index, message, index, EXPLICIT_SPAM, report)
    assert (decide(message, table).rule is Rule.JUNKED_SENDER) == is_blocked
