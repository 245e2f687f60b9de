"""Runs worst-case and mutated messages through the parser and a trained classifier.

    python benchmarks/fuzz.py CORPUS_DIRECTORY... [--seconds 600] [--seed 1]

First times messages that are built to be slow. Then mutates the corpora until the time is up, and saves each message
that raises an exception, is slow, or parses differently with CRLF line endings.
"""

import argparse
import base64
import random
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from imapsort.classifier.spam import SpamClassifier
from imapsort.domain.labels import Example, Label, LabelConfidence
from imapsort.domain.options import LearnerOptions
from imapsort.parsing.full_message import parse_full_message
from imapsort.parsing.message import parse_message

MAX_SECONDS = 0.3
FULL_VIEW_INTERVAL = 20  # The whole-message view is much slower, so only some messages go through it.
MIXED = b"Content-Type: multipart/mixed; boundary=b\n\n"
HTML = b"Content-Type: text/html\n\n"
FRAGMENTS = [
    *(MIXED, HTML, b"Content-Type: message/rfc822\n", b"\n--b\n", b"\n--b--\n", b"\n", b"\n\n", b"\n ", b"\r", b"\0"),
    *(b"\nContent-Transfer-Encoding: " + name + b"\n" for name in (b"base64", b"quoted-printable")),
    *(b"; charset=" + name + b";" for name in (b"utf-7", b"utf-16", b"iso-2022-jp", b"iso-2022-kr", b"hz-gb-2312")),
    *b'=?utf-8?b? =?utf-7?q?+2AA-?= ?= ( " \\ < > @ : ; = http://[ &#xd800; <!-- <svg> <table> <select>'.split(),
    *(b"\nFrom: ", b"\nSubject: ", b"<style>.a{", b"<p style='font-size:", b"color:rgb(", b"<a href=", b"\xff\xfe"),
    *b"@media(min-width: :not( :nth-child( [a= var(--a) --a: !important hsl( clip:rect( scale( 1e99 { }".split(),
    *(b" a b c d ", "\u0430a\u0301\U0001d41a".encode(), b"\nAuthentication-Results: ", b"; filename*=", b"xn--"),
    *(b"\nContent-Type: text/calendar\n", b"; x-spam-type=original", b"<meta charset=", b"\\d800 "),
]


def generate_worst_cases() -> Iterator[tuple[str, bytes]]:
    nesting = b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n"
    yield "100 MB of text", b"\n" + b"some words\n" * 9_100_000
    yield "25 MB attachment", MIXED + b"--b\nContent-Type: image/png\n\n" + base64.encodebytes(bytes(25_000_000))
    yield "1,000 nested multiparts", b"".join(nesting % (depth, depth) for depth in range(1000)) + b"\nhi"
    yield "1,000 nested forwards", b"Content-Type: message/rfc822\n\n" * 1000
    yield "10,000 parts", MIXED + (b"--b\n" + HTML + b"<p>hi\n") * 10_000
    yield "64 KB of empty parts", MIXED + b"--b\n" * 16_000
    yield "1 MB of dashed lines", MIXED + b"--b\n\n" + b"--\n" * 330_000
    yield "1 MB subject", b"Subject: " + b"word " * 200_000
    yield "1 MB encoded subject", b"Subject: " + b"=?utf-8?q?a?= " * 72_000
    yield "1 MB To", b"To: " + b"a@b.test, " * 100_000
    yield "1 MB of To fields", b"To:\n" * 250_000
    yield "1 MB Received", b"Received: " + b"from a by b " * 84_000
    yield "1 MB Content-Type", b"Content-Type: text/plain" + b";" * 1_000_000
    yield "1 MB Content-Type in a part", MIXED + b"--b\nContent-Type: text/plain" + b";" * 1_000_000
    yield "60 KB of ( in From", b"From: " + b"(" * 60_000
    yield "64 KB of punycode", b"Content-Type: text/plain; charset=punycode\n\n" + b"a" * 64_000
    yield "100,000 nested tags", HTML + b"<div>" * 100_000
    yield "tags reopened in each paragraph", HTML + b"".join(b"<p><b id=%d>x" % index for index in range(5000))
    yield "100,000 attributes", HTML + b"<p " + b" ".join(b"a%d" % index for index in range(100_000)) + b">"
    attributes = (b" ".join(b"a%dx%d" % (tag, index) for index in range(20)) for tag in range(10_000))
    yield "200,000 attribute names", HTML + b"".join(b"<br %b>" % names for names in attributes)
    yield "9,000 overlong font sizes", HTML + b"".join(b"<br style=font:%0190dx>" % index for index in range(9000))
    yield "1 MB style sheet", HTML + b"<style>" + b"".join(b".c%d{color:red}" % index for index in range(55_000))
    descendant_rules = b"".join(b".a div div div:not(.c%d){display:none}" % index for index in range(4000))
    yield "4,000 descendant selectors", HTML + b"<style>%b</style><p class=a></p>" % descendant_rules + b"<div>" * 3000
    positional_rules = b"".join(b"p:nth-last-child(%d){display:none}" % index for index in range(4000))
    yield "4,000 positional selectors", HTML + b"<style>%b</style>" % positional_rules + b"<p>x" * 3000
    yield "2 MB inline style", HTML + b'<p style="%b">x' % b"".join(b"color:#%06d;" % index for index in range(140_000))
    long_styles = (b'<p style="%b">x' % (b"top:%d;" % index * 20) for index in range(9000))
    yield "9,000 distinct styles", HTML + b"".join(long_styles)
    yield "25 MB data: URL", HTML + b'<img src="data:image/png;base64,%b">x' % base64.encodebytes(bytes(18_000_000))
    yield "1 MB of spaced letters", b"\n" + b"f r e e o f f e r " * 55_000
    yield "1 MB of combining marks", b"\n" + ("a" + "\u0301\u0323" * 250_000).encode()
    yield "1 MB of homoglyphs", b"\n" + "fr\u0435\u0435 ".encode() * 140_000
    yield "2 MB in an undeclared charset", b"\n" + "\u767c\u7968".encode("big5") * 500_000


def train_classifier(corpus_directory: Path) -> SpamClassifier:
    rows = [line.split() for line in (corpus_directory / "index").read_text().splitlines()]
    classifier = SpamClassifier(LearnerOptions())
    classifier.fit(
        Example(
            index,
            parse_message((corpus_directory / name).read_bytes()),
            Label(label == "spam", LabelConfidence.EXPLICIT),
            received=index,
        )
        for index, (label, name) in enumerate(rows[::10])
    )
    return classifier


def measure_seconds(classifier: SpamClassifier, raw: bytes) -> float:
    start = time.process_time()
    classifier.classify_messages([parse_message(raw)])
    return time.process_time() - start


def mutate_sample(samples: list[bytes], rng: random.Random) -> bytes:
    raw = bytearray(rng.choice(samples))
    for _ in range(rng.randint(1, 12)):
        start = rng.randrange(len(raw) + 1)
        if rng.random() < 0.5:  # MIME structure is at the starts of lines.
            start = raw.rfind(b"\n", 0, start) + 1
        other = rng.choice(samples)
        offset = rng.randrange(len(other) + 1)
        choices = b"", rng.randbytes(3), rng.choice(FRAGMENTS) * rng.choice((1, 1, 2, 500)), other[offset:][:2000]
        raw[start : start + rng.choice((0, 0, 1, 30, 3000))] = rng.choice(choices)
    return bytes(raw)


def find_failure(classifier: SpamClassifier, raw: bytes, *, check_full_view: bool) -> str | None:
    try:
        if measure_seconds(classifier, raw) > MAX_SECONDS:
            return "slow"
        message = parse_message(raw)
        msgspec.msgpack.encode(message)
        classifier.explain_score(message, 5)
        if check_full_view:
            msgspec.json.encode(parse_full_message(raw))
        lf_raw = re.sub(rb"\r+\n", b"\n", raw)
        is_equal = parse_message(lf_raw) == parse_message(lf_raw.replace(b"\n", b"\r\n"))
        return None if is_equal else "LF and CRLF differ"
    except Exception as error:
        return repr(error)[:200]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpora", type=Path, nargs="+", help="The first one also trains the classifier.")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    classifier = train_classifier(arguments.corpora[0])
    print("CPU ms from bytes to verdict")
    for name, raw in generate_worst_cases():
        print(f"{name:34}{measure_seconds(classifier, raw) * 1000:6.0f}", flush=True)
    samples = [path.read_bytes() for corpus in arguments.corpora for path in sorted(corpus.glob("*.eml"))]
    samples += [raw for raw in samples if b"boundary=" in raw] * 5
    rng, deadline = random.Random(arguments.seed), time.monotonic() + arguments.seconds
    message_count = failure_count = 0
    while time.monotonic() < deadline:
        raw = mutate_sample(samples, rng)
        message_count += 1
        if failure := find_failure(classifier, raw, check_full_view=message_count % FULL_VIEW_INTERVAL == 0):
            failure_count += 1
            with tempfile.NamedTemporaryFile(prefix="imapsort-fuzz-", suffix=".eml", delete=False) as saved:
                saved.write(raw)
            print(f"{saved.name}: {failure}", flush=True)
    print(f"{failure_count} failures in {message_count:,} mutated messages.")
    sys.exit(bool(failure_count))


if __name__ == "__main__":
    main()
