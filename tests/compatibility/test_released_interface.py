"""The commands, options, config keys and JSON keys of release 0.1.0. Additions pass; removals and renames fail."""

import re

import pytest
import tomlkit

from imapsort.demo.samples import SampleMail

# "--name=" takes a value, "--name=a|b" takes one of the listed choices, and any other option is a boolean flag.
ACCOUNT_OPTIONS = "--account= -a="
RELEASED_OPTIONS = {
    "": "--version -h",
    "demo": "--ui --port= --no-browser",
    "init": "--name= --host= --port= --security=tls|starttls --ca-file= --username= --password-stdin "
    "--password-command= --oauth=microsoft|google --client-id= --client-secret= --tenant= --device-code --junk= "
    "--quarantine= --digest=daily|weekly|off --service --no-service --yes -y",
    "learn": f"{ACCOUNT_OPTIONS} --from= --as=spam|ham|wanted --limit= --start-over --json",
    "run": f"{ACCOUNT_OPTIONS} --once --dry-run --json",
    "service": "",
    "service install": "",
    "service uninstall": "",
    "status": f"{ACCOUNT_OPTIONS} --json",
    "log": f"{ACCOUNT_OPTIONS} --since= --limit= -n= --moves --json",
    "explain": f"{ACCOUNT_OPTIONS} --limit= -n= --json",
    "undo": f"{ACCOUNT_OPTIONS} --since= --yes -y --json",
    "sweep": f"{ACCOUNT_OPTIONS} --move=spam|wanted|both --yes -y --json",
    "trust": "",
    "trust add": f"{ACCOUNT_OPTIONS} --json",
    "trust list": f"{ACCOUNT_OPTIONS} --json",
    "trust remove": ACCOUNT_OPTIONS,
    "trust suggest": f"{ACCOUNT_OPTIONS} --limit= -n= --json",
    "tokens": f"{ACCOUNT_OPTIONS} --limit= -n= --json",
    "classify": f"{ACCOUNT_OPTIONS} --json",
    "ui": "--port= --no-browser",
    "login": f"{ACCOUNT_OPTIONS} --password-stdin --device-code",
    "doctor": f"{ACCOUNT_OPTIONS} --json",
    "evaluate": "--account= --train= --folds --feedback=corrections --method= --ngrams= --option= "
    "--acceptable-loss= --scores= --plot= --json",
}

BASE_CONFIG = '[accounts.personal]\nusername = "you@example.org"\nhost = "localhost"\n'
RELEASED_METHODS = "svm multinomial-tf multinomial-boolean bernoulli gaussian flexible graham subject-body logistic"
RELEASED_SETTINGS = {
    "account": """
        port = 993
        security = "tls"
        ca_file = "ca.pem"
        password_command = ["echo", "password"]
        junk = "Junk"
        quarantine = "Quarantine"
        ham_folders = ["INBOX", "Archive"]
        trusted_words = ["Project Heron"]
        trusted_senders = ["@school.example"]
        blocked_senders = ["offers@shop.example"]
        digest = "daily"
    """,
    "starttls": 'security = "starttls"',
    "weekly digest": 'digest = "weekly"',
    "no digest": 'digest = "off"',
    "microsoft": 'oauth = { provider = "microsoft", client_id = "id", tenant = "consumers" }',
    "google": """
        [accounts.personal.oauth]
        provider = "google"
        client_id = "id"
        client_secret = "secret"
        authorization_url = "http://127.0.0.1/authorize"
        token_url = "http://127.0.0.1/token"
        device_url = "http://127.0.0.1/device"
    """,
    "percentage": 'learner = { acceptable_loss = "0.1%" }',
    "stop word list": 'learner = { method = "graham", stop_words = ["the"] }',
    "learner": """
        [accounts.personal.learner]
        method = "subject-body"
        acceptable_loss = 0.002
        ngrams = 2
        char_ngrams = 4
        stop_words = "english"
        lemmas = "en"
        top_tokens = 500
        cost_ratio = 9
        subject_weight = 0.3
    """,
    **{method: f'learner = {{ method = "{method}" }}' for method in RELEASED_METHODS.split()},
}


def build_schema(scalar_keys="", **nested_schemas):
    return dict.fromkeys(scalar_keys.split()) | nested_schemas


ENTRY = build_schema("account id at what sender subject reason score threshold")
WEIGHT = build_schema("text weight")
RATE = build_schema("count of share low high")
MEASURES = build_schema("precision recall f1 one_minus_roca_percent", ham_lost=RATE, spam_caught=RATE)
STATUS = build_schema(
    "account service_running last_pass learned_ham learned_spam in_quarantine "
    "judged caught rescued missed problem advice"
)
EXPLANATION = build_schema(
    "learned_as opening",
    message=ENTRY,
    history=[ENTRY],
    today=build_schema("spam reason score threshold", evidence=[WEIGHT]),
)
EVALUATION = build_schema(
    "trial method acceptable_loss", overall=MEASURES, after_first_quarter=MEASURES, last_half=MEASURES
)


def assert_matches_schema(actual, schema, path="$"):
    """Assert that actual has every key of schema. A list in schema requires at least one element."""
    if isinstance(schema, list):
        assert isinstance(actual, list) and actual, f"{path} is {actual!r}, expected a non-empty list"
        for index, element in enumerate(actual):
            assert_matches_schema(element, schema[0], f"{path}[{index}]")
    elif isinstance(schema, dict):
        for key, value_schema in schema.items():
            assert key in actual, f"{path} has no key {key!r}"
            assert_matches_schema(actual[key], value_schema, f"{path}.{key}")


@pytest.mark.parametrize("command", RELEASED_OPTIONS)
def test_command_accepts_released_options(run_cli, command):
    help_text = run_cli(*command.split(), "--help")
    for option in ["--config=", *RELEASED_OPTIONS[command].split()]:
        name, takes_value, choices = option.partition("=")
        # "--name=1" is a usage error for a boolean flag, as "--name" is at the end of the line for any other option.
        # Options are parsed before --help exits, but their values are not validated.
        value_argument = f"{name}=1" if name.startswith("--") else f"{name}1"
        run_cli(*command.split(), "--help", value_argument if takes_value else name)
        if choices:
            listed_choices = re.search(rf"{name} \[(.+?)\]", help_text)
            assert listed_choices, f"{command} --help lists no choices for {name}"
            assert set(choices.split("|")) <= set(listed_choices[1].split("|"))


@pytest.mark.parametrize("arguments", ["unknown", "trust unknown", "log --help --unknown", "log --help --moves=1"])
def test_unknown_command_or_option_is_rejected(run_cli, arguments):
    """The option test relies on these being usage errors."""
    run_cli(*arguments.split(), exit_code=2)


@pytest.mark.parametrize("name", RELEASED_SETTINGS)
def test_config_accepts_released_keys(run_json, config_file, name):
    config_file.write_text(BASE_CONFIG + RELEASED_SETTINGS[name])
    assert "words" in run_json("trust", "list")["personal"]


@pytest.mark.parametrize("name", ["account", "google", "learner"])
def test_config_rejects_unknown_key(run_cli, config_file, name):
    """Otherwise a removed key would pass the config test."""
    config_file.write_text(BASE_CONFIG + RELEASED_SETTINGS[name] + "unknown_key = 1")
    run_cli("trust", "list", exit_code=1)


@pytest.mark.parametrize(
    ("arguments", "schema"),
    [
        ("status personal", STATUS),
        ("log personal", [ENTRY]),
        ("tokens personal", [WEIGHT]),
        ("trust list", build_schema("words senders")),
        ("trust add Kestrel", [build_schema("entry spam_let_through known_spam")]),
    ],
)
def test_offline_command_prints_released_json_keys(run_json, released_config, arguments, schema):
    assert_matches_schema(run_json(*arguments.split()), {"personal": schema})


def test_trust_suggest_prints_released_json_keys(run_json, released_config, tmp_path):
    # The fixture's mail has only common words, which are not suggested.
    for index in range(5):
        raw = SampleMail(index).compose(f"colleague{index}@studio.example", "Plans", "The Quillovar plans are ready.")
        (tmp_path / f"{index}.eml").write_bytes(raw)
    run_json("learn", "--from", tmp_path, "--as", "ham")
    assert_matches_schema(run_json("trust", "suggest"), {"personal": [build_schema("word messages senders")]})


def test_incomplete_domain_that_the_release_accepted_stays_ineffective(run_json, released_config, tmp_path):
    config = tomlkit.parse(released_config.read_text())
    config["accounts"]["personal"]["trusted_senders"] = ["@gmail", "@com", "@co.uk"]
    released_config.write_text(tomlkit.dumps(config))
    for sender in (b"a@gmail.com", b"a@shop.co.uk"):
        path = tmp_path / "message.eml"
        path.write_bytes(re.sub(rb"(?m)^From: .*", b"From: " + sender + b"\r", SampleMail().build_spam()))
        assert run_json("classify", path)["personal"][0]["verdict"] == "spam"


def test_explain_prints_released_json_keys(run_json, released_config, expected):
    assert_matches_schema(run_json("explain", f"personal:{expected['states']['rescued'][0]}"), EXPLANATION)


def test_evaluate_prints_released_json_keys(run_json, released_config):
    assert_matches_schema(run_json("evaluate", "--account", "personal"), EVALUATION)


def test_classify_prints_released_json_keys(run_json, released_config, tmp_path):
    path = tmp_path / "message.eml"
    path.write_bytes(SampleMail().build_spam())
    assert_matches_schema(run_json("classify", path), {"personal": [build_schema("message verdict score reason")]})


def test_account_error_prints_released_json_keys(run_json, config_file):
    config_file.write_text(BASE_CONFIG)
    assert_matches_schema(run_json("classify", config_file, exit_code=1), {"personal": build_schema("error fix")})


def test_online_commands_print_released_json_keys(run_json, released_mailbox, expected):
    samples = SampleMail(seed=23)
    released_mailbox.deliver(samples.build_ham("New ham"))
    released_mailbox.move(*released_mailbox.find("Kept unread")[0], "Junk")
    run_schema = build_schema(
        "dry_run quarantine_folder problem advice", quarantined=[ENTRY], kept=[ENTRY], corrections=[ENTRY]
    )
    assert_matches_schema(run_json("run", "personal", "--once"), {"personal": run_schema})

    learn_schema = build_schema("ham spam ham_needed spam_needed changed junk_folders advice")
    assert_matches_schema(run_json("learn", "personal"), {"personal": learn_schema})

    sweep_schema = build_schema("wanted_in_junk moved", spam_in_inbox=[ENTRY])
    assert_matches_schema(run_json("sweep", "personal"), {"personal": sweep_schema})

    assert_matches_schema(run_json("undo", expected["pending_moves"][0]["message"]), {"personal": [ENTRY]})

    doctor_schema = build_schema("healthy", checks=[build_schema("account check result detail fix")])
    assert_matches_schema(run_json("doctor", "personal"), doctor_schema)
