"""The sender table, and the automatic rules that it implies.

No rule is stored. Each is derived from the messages' current labels and corrections, so reverting or staging a
correction restores the earlier rules exactly.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

from imapsort.domain.corrections import Correction, CorrectionKind
from imapsort.domain.decisions import Rule
from imapsort.domain.labels import Label
from imapsort.domain.mail_providers import is_mail_provider
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.domain.senders import Act, ActKind, Authentication, Observation, Origin, SenderRule
from imapsort.policy.origins import build_origin

# The rules read only these newest observations, so that their cost is independent of the size of the history.
MAX_OBSERVATIONS_PER_LABEL = 10  # Of one address.
MAX_GROUP_OBSERVATIONS = 50  # Of one domain or relay.
MAX_AUTHSERV_SAMPLES = 200

MIN_KEPT_AUTHENTICATED = 3
MIN_KEPT_UNAUTHENTICATED = 5
MIN_PASSES = 3
_MIN_AUTHSERV_COUNT = 5
_MIN_AUTHSERV_SHARE = 0.25  # A provider may use several domains. A forwarder or a forger marks far less mail.

_ACT_KINDS = frozendict({CorrectionKind.RESCUE: ActKind.RESCUE, CorrectionKind.REPORT: ActKind.REPORT})
_TRUST_RULES = frozendict({ActKind.RESCUE: Rule.RESCUED_SENDER, ActKind.WRITE: Rule.CORRESPONDENT})
_get_arrival_order = attrgetter("received", "message_id")


class SenderAssessment(NamedTuple):
    """What the table knows of the sender of one message."""

    is_verified: bool = False  # The user's provider authenticated it.
    has_failed: bool = False  # It failed authentication, and no known list or forwarder explains that.
    forged_name: str = ""  # The address or domain that it forges, if any.
    rule: SenderRule | None = None
    is_reply: bool = False
    is_correspondent: bool = False


class _AddressRules(NamedTuple):
    regular: SenderRule | None
    failed: SenderRule | None  # For mail that fails authentication, which may come from someone else.
    is_always_authenticated: bool


def get_act(correction: Correction | None) -> Act | None:
    """Return the act that is in effect. A staged or discarded correction leaves the one before it in effect."""
    while correction and not correction.is_effective:
        correction = correction.previous_correction
    if correction and correction.kind in _ACT_KINDS:
        return Act(correction.created_at, _ACT_KINDS[correction.kind])
    return None


class SenderTable:
    """The observations of an account by address, registrable domain and relay, with the user's other acts."""

    def __init__(self) -> None:
        self._by_address: defaultdict[str, dict[int, Observation]] = defaultdict(dict)
        self._by_domain: defaultdict[str, dict[int, Observation]] = defaultdict(dict)
        self._by_relay: defaultdict[str, dict[int, Observation]] = defaultdict(dict)
        self._acts: defaultdict[str, list[Act]] = defaultdict(list)
        self._sent_times: dict[str, float] = {}
        self._authserv_samples: dict[int, str | None] = {}
        self._provider_domains: frozenset[str] | None = None
        self._rules: dict[str, _AddressRules] = {}

    def record_message(
        self,
        message_id: int,
        message: ParsedMessage,
        received: float,
        label: Label | None,
        correction: Correction | None = None,
    ) -> None:
        """Add a received message, or replace the one with this `message_id`."""
        observation = Observation(message_id, build_origin(message), received, label, get_act(correction))
        self.add_observations([observation])
        origin = observation.origin
        if observation.is_ham:
            self.add_authserv_sample(message_id, origin.authentication, origin.authserv_domain)
        elif message_id in self._authserv_samples:
            del self._authserv_samples[message_id]
            self._provider_domains = None

    def add_observations(self, observations: Iterable[Observation]) -> None:
        for observation in observations:
            origin, message_id = observation.origin, observation.message_id
            if origin.address:
                self._by_address[origin.address][message_id] = observation
                self._by_domain[origin.domain][message_id] = observation
            if origin.relay:
                self._by_relay[origin.relay][message_id] = observation
        self._rules.clear()

    def add_authserv_sample(self, message_id: int, authentication: Authentication, authserv_domain: str) -> None:
        """Add a ham message's topmost authserv-id, oldest first. The provider's own is learned from these."""
        if authentication is not Authentication.NOT_FAILED:
            has_field = authentication is not Authentication.UNKNOWN
            self._authserv_samples[message_id] = authserv_domain if has_field else None
            self._provider_domains = None
            self._rules.clear()

    def add_act(self, address: str, act: Act) -> None:
        """Add an act that is not a correction of a message."""
        self._acts[address].append(act)
        self._rules.pop(address, None)

    def add_sent_id(self, message_id: str, sent_at: float) -> None:
        self._sent_times[message_id] = sent_at

    def list_rules(self) -> list[SenderRule]:
        """Return every automatic rule, sorted by address."""
        addresses = self._by_address.keys() | self._acts.keys()
        address_rules = map(self._get_rules, addresses)
        return sorted(rule for rules in address_rules for rule in (rules.regular, rules.failed) if rule)

    def assess_sender(self, message: ParsedMessage, origin: Origin) -> SenderAssessment:
        is_reply = self._is_reply(message)
        if not origin.address:
            return SenderAssessment(is_reply=is_reply)
        rules = self._get_rules(origin.address)
        if origin.is_list_address:
            rules = rules._replace(regular=_limit_to_rescue(rules.regular))
        acts = () if origin.is_list_address else self._acts.get(origin.address, ())
        is_correspondent = any(act.kind is ActKind.WRITE for act in acts)
        is_verified = self._is_verified(origin)
        has_dmarc_failure = message.dmarc_failed and not is_verified
        is_checked = has_dmarc_failure or origin.authentication is Authentication.SPF_FAILED
        forged_name = self._find_forged_name(origin) if is_checked else ""
        if not (has_dmarc_failure or _is_failure(origin, rules.is_always_authenticated)):
            return SenderAssessment(is_verified, False, forged_name, rules.regular, is_reply, is_correspondent)

        is_known_relay = self._is_known_relay(origin)
        rule = rules.failed
        if rules.regular and (is_known_relay or rules.regular.is_block):
            rule = rules.regular
        elif rule and rule.is_block and rules.regular and origin.is_indirect:
            rule = None  # The junked message was a forgery, and this one may be the owner's.
        has_failed = bool(forged_name) or (has_dmarc_failure and not is_known_relay)
        return SenderAssessment(False, has_failed, forged_name, rule, is_reply, is_correspondent)

    def _is_reply(self, message: ParsedMessage) -> bool:
        sent_times = [self._sent_times[key] for key in message.referenced_ids if key in self._sent_times]
        if not sent_times:
            return False
        last_act = max(self._acts.get(message.sender, ()), default=None)
        return not (last_act and last_act.kind is ActKind.REMOVE_TRUST and last_act.created_at > max(sent_times))

    def _is_verified(self, origin: Origin) -> bool:
        if origin.authentication is not Authentication.PASSED:
            return False
        if self._provider_domains is None:
            samples = list(islice(reversed(self._authserv_samples.values()), MAX_AUTHSERV_SAMPLES))
            min_count = max(_MIN_AUTHSERV_COUNT, _MIN_AUTHSERV_SHARE * len(samples))
            self._provider_domains = frozenset(
                domain for domain, count in Counter(samples).items() if domain is not None and count >= min_count
            )
        return origin.authserv_domain in self._provider_domains

    def _is_known_relay(self, origin: Origin) -> bool:
        """Return whether the user has kept other domains' mail that came through the same list or forwarder."""
        kept = (item for item in self._by_relay.get(origin.relay, {}).values() if item.is_kept)
        return any(item.origin.domain != origin.domain for item in _select_newest(kept, MAX_GROUP_OBSERVATIONS))

    def _find_forged_name(self, origin: Origin) -> str:
        """Return the address or domain that has always authenticated, given that `origin` has failed."""
        history = self._select_history(origin.address)
        if origin.is_indirect or self._is_known_relay(origin) or self._is_other_list(origin, history):
            return ""
        if self._has_always_authenticated(history, origin):
            return origin.address
        if is_mail_provider(origin.domain) or any(map(_is_unauthenticated_ham, history)):
            return ""
        domain_history = filter(_is_credible, self._by_domain.get(origin.domain, {}).values())
        is_forged = self._has_always_authenticated(_select_newest(domain_history, MAX_GROUP_OBSERVATIONS), origin)
        return origin.domain if is_forged else ""

    def _is_other_list(self, origin: Origin, history: Sequence[Observation]) -> bool:
        """A copy of a newsletter has the newsletter's List-Id, which does not excuse its failure."""
        return origin.is_list and not (
            origin.relay == origin.domain
            or origin.relay.endswith(f".{origin.domain}")
            or any(item.origin.relay == origin.relay and _is_direct_pass(item.origin) for item in history)
        )

    def _has_always_authenticated(self, history: Sequence[Observation], failure: Origin | None = None) -> bool:
        """The server that reports a `failure` is believed for earlier passes too, since they then grant nothing."""
        if any(map(_is_unauthenticated_ham, history)):
            return False
        is_reported = failure is not None and failure.authentication >= Authentication.SPF_FAILED
        reporting_domain = failure.authserv_domain if failure and is_reported else None
        pass_count = 0
        for item in history:
            origin = item.origin
            if origin.authentication is Authentication.PASSED:
                is_same_server = origin.authserv_domain == reporting_domain
                pass_count += is_same_server or self._is_verified(origin)
            elif origin.authentication is Authentication.NOT_FAILED and failure:
                pass_count += item.is_ham and failure.authentication is Authentication.DMARC_FAILED
        return pass_count >= MIN_PASSES

    def _select_history(self, address: str) -> list[Observation]:
        """Return the corrected messages of `address` and its newest ones of each label."""
        history: list[Observation] = []
        label_counts: dict[Label | None, int] = defaultdict(int)
        for item in sorted(self._by_address.get(address, {}).values(), key=_get_arrival_order, reverse=True):
            if _is_credible(item) and label_counts[item.label] < MAX_OBSERVATIONS_PER_LABEL:
                label_counts[item.label] += 1
                history.append(item)
            elif item.act:
                history.append(item)
        return history

    def _get_rules(self, address: str) -> _AddressRules:
        if address not in self._rules:
            self._rules[address] = self._derive_rules(address)
        return self._rules[address]

    def _derive_rules(self, address: str) -> _AddressRules:
        """Mail that fails authentication has its own history, so junking a forgery leaves the owner's rule intact."""
        history, acts = self._select_history(address), self._acts.get(address, [])
        is_always_authenticated = len(history) >= MIN_PASSES and self._has_always_authenticated(history)
        regular: list[Observation] = []
        failed: list[Observation] = []
        for item in history:
            (failed if _is_failure(item.origin, is_always_authenticated) else regular).append(item)
        rescues = [item.act for item in failed if item.act and item.act.kind is ActKind.RESCUE]
        regular_rule = self._derive_rule(address, regular, _merge_acts(regular, [*acts, *rescues]), False)
        failed_rule = None
        if failed:  # Writing to an address lifts every block of it, but does not vouch for mail that fails.
            resets = [act._replace(kind=ActKind.REMOVE_BLOCK) if act.kind is ActKind.WRITE else act for act in acts]
            failed_rule = self._derive_rule(address, failed, _merge_acts(failed, resets), True)
        if any(item.origin.is_list_address for item in history):
            regular_rule, failed_rule = _limit_to_rescue(regular_rule), _limit_to_rescue(failed_rule)
        return _AddressRules(regular_rule, failed_rule, is_always_authenticated)

    def _derive_rule(
        self, address: str, history: Sequence[Observation], acts: Sequence[Act], is_for_failed_mail: bool
    ) -> SenderRule | None:
        """The latest act wins. After one that leaves the address neutral, only newer kept mail earns trust."""
        if acts:
            acted_at, kind = acts[-1]
            if kind in _TRUST_RULES:
                return SenderRule(address, is_for_failed_mail, _TRUST_RULES[kind], acted_at)
            if kind is ActKind.REPORT:
                if _is_blocked(history, acts):
                    return SenderRule(address, is_for_failed_mail, Rule.JUNKED_SENDER, acted_at)
            else:
                earlier = self._derive_rule(address, history, acts[:-1], is_for_failed_mail)
                if earlier and earlier.is_block != (kind is ActKind.REMOVE_BLOCK):
                    return earlier
                if kind is ActKind.REMOVE_TRUST:
                    return None
            history = [item for item in history if item.received > acted_at]
        streak = _select_kept_streak(history)
        if len(streak) >= MIN_KEPT_UNAUTHENTICATED or (
            len(streak) >= MIN_KEPT_AUTHENTICATED and all(self._is_verified(item.origin) for item in streak)
        ):
            return SenderRule(address, is_for_failed_mail, Rule.REGULAR_SENDER, streak[0].received)
        return None


def _limit_to_rescue(rule: SenderRule | None) -> SenderRule | None:
    """All of a list's authors, spammers included, share its address. A block or a kept post is about only one."""
    return rule if rule and rule.rule is Rule.RESCUED_SENDER else None


def _merge_acts(history: Sequence[Observation], acts: Sequence[Act]) -> list[Act]:
    return sorted([*acts, *[item.act for item in history if item.act]])


def _is_blocked(history: Sequence[Observation], acts: Sequence[Act]) -> bool:
    """The last of `acts` is a report. It blocks unless mail was kept, and a second one unless mail was kept between."""
    kept_times = [item.received for item in history if item.is_kept or item.is_read_and_unlabelled]
    if len(acts) < 2 or acts[-2].kind is not ActKind.REPORT:
        return not kept_times
    # A report may follow its message by days, so all mail kept since the first reported one arrived counts.
    kept_after = min([acts[-2].created_at, *[item.received for item in history if item.act in acts[-2:]]])
    return not any(time > kept_after for time in kept_times)


def _select_kept_streak(history: Sequence[Observation]) -> list[Observation]:
    """Return the kept messages that are newer than all spam. `history` is sorted newest first."""
    last_spam_at = next((item.received for item in history if item.label and item.label.spam), -float("inf"))
    return [item for item in history if item.received > last_spam_at and item.is_kept]


def _select_newest(observations: Iterable[Observation], limit: int) -> list[Observation]:
    return sorted(observations, key=attrgetter("message_id"))[-limit:]


def _is_failure(origin: Origin, is_always_authenticated: bool) -> bool:
    return origin.authentication >= (Authentication.NONE if is_always_authenticated else Authentication.DMARC_FAILED)


def _is_credible(observation: Observation) -> bool:
    """Failed mail is history only if it is ham, so that a flood of forgeries cannot displace the owner's mail."""
    return observation.origin.authentication < Authentication.SPF_FAILED or observation.is_ham


def _is_direct_pass(origin: Origin) -> bool:
    return not origin.is_indirect and origin.authentication in (Authentication.PASSED, Authentication.NOT_FAILED)


def _is_unauthenticated_ham(observation: Observation) -> bool:
    origin = observation.origin
    return origin.authentication >= Authentication.NONE and observation.is_ham and not origin.is_indirect
