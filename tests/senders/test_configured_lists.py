import pytest

from imapsort.domain.entries import parse_sender_entry, parse_trusted_word
from imapsort.domain.parsed_message import ParsedMessage
from imapsort.policy.suggestions import suggest_words
from imapsort.policy.trust import SenderList, find_trusted_word, is_own_address


@pytest.mark.parametrize(
    ("phrase", "text"),
    [
        ("Project  Heron", "About PROJECT heron, then."),
        ("Straße", "in der STRASSE"),
        ("café", "the cafe\u0301 is open"),
        ("Heron", "Ｈｅｒｏｎ"),
        ("O'Brien", "ask O’Brien"),
        ("C++", "the C++ meetup"),
        ("İzmir", "IZMIR'de"),
        ("白鹭项目", "关于白鹭项目的会议"),
        ("Heron", "明日はHeronの会議です"),
        ("นกกระสา", "โครงการนกกระสาพรุ่งนี้"),
        ("Heron", "Herons, and one heron."),
    ],
)
def test_a_trusted_phrase_is_found_in_any_case_form_and_script(phrase, text):
    assert find_trusted_word(ParsedMessage(text=text), ["other", phrase]) == phrase
    assert find_trusted_word(ParsedMessage(subject=text), [phrase]) == phrase


@pytest.mark.parametrize(
    ("phrase", "parsed_message"),
    [
        ("Heron", ParsedMessage(text="Herons and Acheron and heron2")),
        ("cafe", ParsedMessage(text="café")),
        ("राम", ParsedMessage(text="रामायण")),
        ("a.c", ParsedMessage(text="abc")),
        ("Heron", ParsedMessage(text="sent to ana.heron@example.org, see https://spam.example/?to=heron")),
        ("Heron", ParsedMessage(hidden_text="Heron", sender_name="Heron", headers=(("to", "Heron"),))),
        ("Project Heron", ParsedMessage(subject="Project", text="Heron")),
    ],
)
def test_parts_of_words_addresses_and_hidden_text_do_not_count(phrase, parsed_message):
    assert find_trusted_word(parsed_message, [phrase]) == ""


@pytest.mark.parametrize(
    ("sender", "expected_entry"),
    [
        ("a@school.example", "@school.example"),
        ("a@mail.school.example", "@school.example"),
        ("a@x.class.school.example", "@class.school.example"),
        ("head@class.school.example", "head@class.school.example"),
        ("a@shop.xn--bcher-kva.example", "@xn--bcher-kva.example"),
        ("a@old-school.example", ""),
        ("a@school.example.test", ""),
        ("school.example", ""),
        ("", ""),
    ],
)
def test_the_most_specific_covering_entry_is_found(sender, expected_entry):
    entries = SenderList(["@School.example", "@class.school.example", "head@class.school.example", "@bücher.example"])
    assert entries.find_entry(sender) == expected_entry


@pytest.mark.parametrize(
    ("text", "expected_entry"),
    [
        (" Ann@Example.org ", "ann@example.org"),
        ("Ann Lee <ann@example.org>", "ann@example.org"),
        ('"Lee, Ann (ann@old.example)" <ann@example.org>', "ann@example.org"),
        ("<ann@example.org>", "ann@example.org"),
        ("mailto:ann@example.org", "ann@example.org"),
        ('"@example.org"', "@example.org"),
        ("@Bücher.example", "@xn--bcher-kva.example"),
        ("root@nas", "root@nas"),
    ],
)
def test_sender_entries_are_normalized(text, expected_entry):
    assert parse_sender_entry(text) == expected_entry


@pytest.mark.parametrize(
    "text", ["", "@", "@gmail", "ann", "*@example.org", "a@b.example, c@d.example", "a\0@b.example"]
)
def test_invalid_sender_entries_are_refused(text):
    with pytest.raises(ValueError, match=r"empty|domain|control character"):
        parse_sender_entry(text)


@pytest.mark.parametrize("text", ['"Blue Fox"', "“Blue Fox”", "' Blue Fox '", "Blue Fox"])
def test_a_quoted_phrase_matches_without_its_quotes(text):
    assert find_trusted_word(ParsedMessage(text="the blue fox report"), [parse_trusted_word(text)]) == "Blue Fox"


def test_a_username_without_a_domain_matches_no_address():
    assert not is_own_address("john@other.example", "john", {"john@home.example"})
    assert is_own_address("john@home.example", "john", {"john@home.example"})
    assert is_own_address("john@home.example", "John@Home.example", set())


def test_suggestions_are_uncommon_names_from_several_senders():
    text = "Heron, Kestrel and Zorblat in October: footbridge at Quillex. Yahoo Rechnung Mercredi. Cheers"
    ham = [ParsedMessage(sender=f"{number}@x.example", text=text) for number in range(6)]
    ham += [ParsedMessage(sender="one@x.example", text="Vexmoor")] * 9
    spam = [ParsedMessage(text="buy QUILLEX")]
    suggestions = suggest_words(ham, spam, ["KESTREL", "ann.zorblat@example.org"], limit=5)
    assert [(item.word, item.messages, item.senders) for item in suggestions] == [("heron", 6, 6)]


def test_white_space_just_inside_quotation_marks_is_removed():
    assert parse_trusted_word('"\tProject Heron\n"') == "Project Heron"
