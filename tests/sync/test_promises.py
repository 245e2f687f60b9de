"""State machine: no order of user actions, server events and network faults loses, duplicates or alters mail."""

import contextlib
import itertools
import os
import re
from dataclasses import dataclass, field

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from imapsort.errors import ImapsortError
from imapsort.sync.session import open_reader
from tests.support.account_fixture import DELETED, FLAGGED, SEEN, AccountFixture
from tests.support.mailbox import Mailbox
from tests.support.proxy import Fault, Proxy

FOLDERS = ["INBOX", "Archive", "Junk", "Quarantine", "Trash"]
CRASH_POINTS = ["UID (MOVE|COPY)", "UID (MOVE|STORE)", "UID (MOVE|EXPUNGE)", "SELECT", "STATUS"]
account_numbers = itertools.count()
message_indices = st.integers(0, 50)


@dataclass
class Expectation:
    raw: bytes
    allowed_folders: set = field(default_factory=lambda: {"INBOX"})  # After a complete pass.
    flags: set = field(default_factory=set)
    is_movable: bool = True  # imapsort may still quarantine it.
    may_be_duplicated: bool = False  # The user acted on one of the two copies of an unfinished move.


class PromiseMachine(RuleBasedStateMachine):
    """Spam comes from a blocked domain, so that only the stored state keeps a rescued message in the Inbox."""

    def __init__(self, server, proxy):
        super().__init__()
        self.proxy, self.mailbox = proxy, Mailbox(server)
        name = f"account{next(account_numbers)}"
        self.harness = AccountFixture(self.mailbox, name=name, port=proxy.port, blocked_senders=("@spam.example",))
        self.expected = {}
        self.is_undisturbed = True  # After a user action or a UIDVALIDITY change, imapsort may leave spam unmoved.
        self.serials = itertools.count()
        self.cached_locations = None

    def teardown(self):
        with self.mailbox:
            self.run_complete_pass()

    @initialize()
    def learn(self):
        for folder in FOLDERS:
            self.mailbox.create(folder)
        self.harness.learn()

    @rule(is_ham_flags=st.lists(st.booleans(), min_size=1, max_size=3))
    def deliver(self, is_ham_flags):
        for is_ham in is_ham_flags:
            serial = next(self.serials)
            sender = f"sender{serial}@{'ham' if is_ham else 'spam'}.example"
            raw = f"From: {sender}\r\nMessage-ID: <same@example.org>\r\nSubject: {serial}\r\n\r\nText\r\n".encode()
            self.mailbox.deliver(raw)
            self.expected[serial] = Expectation(raw, is_movable=not is_ham)

    def fetch_locations(self):
        locations = {serial: [] for serial in self.expected}
        for folder in FOLDERS:
            for uid, row in self.mailbox.fetch(folder, "BODY.PEEK[]", "FLAGS").items():
                serial = int(re.search(rb"Subject: (\d+)", row[b"BODY[]"])[1])
                assert row[b"BODY[]"] == self.expected[serial].raw
                locations[serial].append((folder, uid, {flag.decode() for flag in row[b"FLAGS"]} - {"\\Recent"}))
        return locations

    def select_message(self, index):
        """Mail clients hide messages with \\Deleted, so the user acts only on the others."""
        locations = self.fetch_locations()
        visible = [(serial, item) for serial, items in locations.items() for item in items if DELETED not in item[2]]
        serial, (folder, uid, _) = visible[-1 - index % len(visible)]
        expectation = self.expected[serial]
        self.is_undisturbed = False
        if len(locations[serial]) > 1:
            expectation.may_be_duplicated = True
            expectation.allowed_folders |= {location[0] for location in locations[serial]}
        elif folder == "Quarantine" and expectation.allowed_folders == {"INBOX"}:
            expectation.allowed_folders, expectation.is_movable = {"Quarantine"}, False
        return serial, expectation, folder, uid, len(locations[serial])

    def has_visible_mail(self):
        locations = self.cached_locations or {}
        return any(DELETED not in flags for items in locations.values() for _, _, flags in items)

    @precondition(has_visible_mail)
    @rule(index=message_indices, destination=st.sampled_from(["INBOX", *FOLDERS]))
    def move_as_user(self, index, destination):
        _, expectation, folder, uid, location_count = self.select_message(index)
        if folder != destination:
            self.mailbox.move(folder, uid, destination)
            expectation.allowed_folders = {destination} | (expectation.allowed_folders if location_count > 1 else set())

    @precondition(has_visible_mail)
    @rule(index=message_indices, flag=st.sampled_from([SEEN, FLAGGED]))
    def flag_as_user(self, index, flag):
        _, expectation, folder, uid, _ = self.select_message(index)
        self.mailbox.flag(folder, uid, flag)
        expectation.flags.add(flag)

    @precondition(has_visible_mail)
    @rule(index=message_indices)
    def expunge_as_user(self, index):
        serial, _, folder, uid, location_count = self.select_message(index)
        self.mailbox.expunge(folder, uid)
        if location_count == 1:
            del self.expected[serial]

    @precondition(has_visible_mail)
    @rule(index=message_indices, destination=st.sampled_from(FOLDERS), is_bulk=st.booleans())
    def move_and_move_back(self, index, destination, is_bulk):
        """Invariant: a move and its reversal leave the labels and the sender rules as they were."""
        self.run_complete_pass()
        locations = {serial: items[0] for serial, items in self.fetch_locations().items() if len(items) == 1}
        if not locations:
            return
        selected, (origin, *_) = list(locations.items())[index % len(locations)]
        serials = [serial for serial, item in locations.items() if item[0] == origin] if is_bulk else [selected]
        if origin in (destination, "Trash"):  # Trash is not tracked, so leaving it is a new action.
            return
        learned_state = self.read_learned_state()
        for source, target in ((origin, destination), (destination, origin)):
            current = self.fetch_locations()
            self.harness.move_uids(source, [current[serial][0][1] for serial in serials], target)
            for serial in serials:
                self.expected[serial].allowed_folders = {target}
            self.run_complete_pass()
        assert self.read_learned_state() == learned_state

    def read_learned_state(self):
        labels = {record.subject: record.label.spam for record in self.harness.get_records() if record.label}
        with open_reader(self.harness.account) as session:
            return labels, session.senders.load_full_table().list_rules()

    @rule(folder=st.sampled_from(["INBOX", "Quarantine", "Junk"]))
    def reset_uidvalidity(self, folder):
        self.mailbox.reset_uidvalidity(folder)
        self.is_undisturbed = False

    @rule(
        point=st.sampled_from(CRASH_POINTS),
        fault=st.sampled_from([Fault.DISCONNECT_AFTER, Fault.DISCONNECT_BEFORE]),
        with_new_spam=st.sampled_from([True, False]),
    )
    def run_interrupted_pass(self, point, fault, with_new_spam):
        if with_new_spam:
            self.deliver([False])
        self.proxy.on_command = lambda command: fault if re.match(point, command) else None
        with contextlib.suppress(ImapsortError):
            self.harness.run()
        self.proxy.on_command = None

    @rule(
        point=st.sampled_from(CRASH_POINTS[:3]),
        index=st.integers(0, 1),
        action=st.sampled_from(["expunge", "flag", *FOLDERS]),
    )
    def act_on_unfinished_move(self, point, index, action):
        """The other rules would rarely reach this state by chance."""
        self.run_interrupted_pass(point, Fault.DISCONNECT_AFTER, with_new_spam=True)
        if action == "expunge":
            self.expunge_as_user(index)
        elif action == "flag":
            self.flag_as_user(index, FLAGGED)
        else:
            self.move_as_user(index, action)

    @rule()
    def run_complete_pass(self):
        self.harness.run()
        for serial, locations in self.fetch_locations().items():
            expectation = self.expected[serial]
            folders = {folder for folder, _, _ in locations}
            assert folders <= expectation.allowed_folders | ({"Quarantine"} if expectation.is_movable else set()), (
                serial
            )
            assert all(DELETED not in flags for _, _, flags in locations), serial
            if not expectation.may_be_duplicated:
                assert [flags for _, _, flags in locations] == [expectation.flags], serial
            if expectation.is_movable and self.is_undisturbed:
                assert folders == {"Quarantine"}
            expectation.allowed_folders, expectation.is_movable = folders, False
        self.is_undisturbed = True

    @invariant()
    def check_no_message_is_lost(self):
        self.cached_locations = self.fetch_locations()  # Runs after every step, so preconditions can reuse it.
        assert all(self.cached_locations.values())


def test_promises_hold_in_any_order_of_events(either_server):
    machine_settings = settings(
        max_examples=int(os.environ.get("STATE_MACHINE_EXAMPLES", 50)),
        stateful_step_count=20,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # Shrinking a failure against a real server takes many minutes.
        suppress_health_check=list(HealthCheck),
    )
    with Proxy(either_server) as proxy:
        run_state_machine_as_test(seed(2)(lambda: PromiseMachine(either_server, proxy)), settings=machine_settings)
