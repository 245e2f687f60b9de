"""Reverses the spellings that spam uses to evade filters: homoglyphs, combining marks and spaced letters.

Each step first tests the whole text for evidence of obfuscation, because the same characters are ordinary spelling
in Russian, Greek, Vietnamese and other languages.
"""

import re
import string
import unicodedata
from functools import lru_cache

lazy import disarm

lazy from imapsort.domain.segmentation import segment_letters

# Enough for the stored text even if every letter is spaced. It bounds the time spent on word segmentation.
MAX_DEOBFUSCATED_CHARS = 6_500

# Soft hyphens, joiners, direction marks, fillers, variation selectors, blank Braille cells and tag characters.
_INVISIBLE = re.compile(
    "[\0\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\U000e0000-\U000e01ef]"
)

# U+20E3 is omitted: it turns a digit into a keycap emoji.
_MARKS = "\u0300-\u036f\u0483-\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20e2\u20e4-\u20f0\ufe20-\ufe2f"
# Letters of Greek, Cyrillic, Armenian, Cherokee, Coptic and Lisu.
_NON_LATIN = "\u0370-\u0482\u048a-\u058f\u13a0-\u13ff\u1f00-\u1fff\u2c80-\u2cff\ua4d0-\ua4ff"
# Small capitals, and mathematical, circled and squared letters. No language is written in these.
_STYLED = "ɡɢɪɴʀʏʙʜʟꜰꜱℎℂℊ-ℒℕℙ-ℝℤℬℭℯ-ℱℳℴ\u1d00-\u1d22\u24b6-\u24e9\U0001d400-\U0001d7ff\U0001f130-\U0001f189"

# Compiling these character classes takes milliseconds, so they are left to the cache of `re`.
_SUSPECT_CHARACTER = f"[{_MARKS}{_NON_LATIN}{_STYLED}]"
_STYLED_LETTER = f"[{_STYLED}]"
_MARKS_ON_ASCII = f"(?<=[ -~])[{_MARKS}]+"
_ACCENTED_SYLLABLE_PAIR = f"[aeiou][{_MARKS}]+(?=(?:[b-df-hj-np-tv-z][{_MARKS}]*+)++[aeiou][{_MARKS}])"
_SYLLABLE_PAIR = f"[aeiou][{_MARKS}]*+(?=(?:[b-df-hj-np-tv-z][{_MARKS}]*+)++[aeiou])"
_SCRIPT_CHANGE = f"[{_NON_LATIN}](?:[a-zA-Z]|(?<=[a-zA-Z].))"
_NON_LATIN_WORD = f"(?<![a-zA-ZÀ-ɏ])[a-zA-ZÀ-ɏ]*+[{_NON_LATIN}][a-zA-ZÀ-ɏ{_NON_LATIN}]*+"
_LETTER = "[a-zA-ZÀ-ÖØ-öø-ɏΆ-ӿ]"
_SPACED_LETTERS = rf"(?<!\w){_LETTER}([ ._*|/~+-]){_LETTER}(?:\1{_LETTER}){{2,}}(?!\w)"
_SINGLE_CHARACTER_RUN = r"(?<!\S)\S(?:\s{1,5}+\S(?!\S)){3,}+"

# Maps every letter to "a" and every separator to " ", so that a substring search finds candidates for spaced letters.
_CHARACTER_CLASSES = bytes(
    ord("a" if character in string.ascii_letters + "?" else " " if character in " \n._*|/~+-" else "0")
    for character in map(chr, range(256))
)
_ASCII_BYTES = bytes(range(128))

_MIN_UNCOMPOSED_MARKS = 3
_MIN_ACCENTED_SYLLABLE_PAIRS = 6
_MIN_ACCENTED_PAIR_SHARE = 0.7  # Czech, Finnish, Hungarian and Turkish prose stay far below this.
_MIN_MIXED_WORD_CHARS = 3  # Shorter ones are units, such as μm.
_MAX_UNSEGMENTED_CHARS = 14


def remove_invisible_characters(text: str) -> str:
    """Remove zero-width characters, and compose the rest to NFC."""
    if text.isascii():
        return text.replace("\0", "")
    if "\0" in text or _INVISIBLE.search(_select_non_ascii(text)):
        text = _INVISIBLE.sub("", text)
    return unicodedata.normalize("NFC", text)


def deobfuscate_text(text: str) -> str:
    """Return `text` spelled as a reader perceives it. Case and ordinary spelling in any script are preserved."""
    text = remove_invisible_characters(text)
    prefix, suffix = text[:MAX_DEOBFUSCATED_CHARS], text[MAX_DEOBFUSCATED_CHARS:]
    if prefix.isascii():
        return _join_spaced_letters(prefix) + suffix
    if re.search(_SUSPECT_CHARACTER, _select_non_ascii(prefix)):
        prefix = re.sub(_STYLED_LETTER, lambda match: _convert_to_latin(match[0]), prefix)
        prefix = _remove_uncomposed_marks(prefix)
        prefix = _replace_homoglyphs(_join_spaced_letters(prefix))
    return _join_spaced_letters(_remove_excess_accents(prefix)) + suffix


def may_have_spaced_letters(text: str) -> bool:
    """A fast test for four single letters in a row. It has false positives."""
    return b" a a a a " in f" {text[:MAX_DEOBFUSCATED_CHARS]} ".encode("ascii", "replace").translate(_CHARACTER_CLASSES)


def _select_non_ascii(text: str) -> str:
    """Most text has few such characters, so a character class is matched several times faster against these alone."""
    return text.encode(errors="ignore").translate(None, _ASCII_BYTES).decode()


def _remove_uncomposed_marks(text: str) -> str:
    """Languages use marks that NFC composes. If several remain on ASCII letters, the composed ones are noise too."""
    stripped, mark_count = re.subn(_MARKS_ON_ASCII, "", text)
    return _remove_accents(text) if mark_count >= _MIN_UNCOMPOSED_MARKS else stripped


def _remove_excess_accents(text: str) -> str:
    """Remove accents if consecutive syllables of a word nearly always have one. Vietnamese words have one syllable."""
    non_ascii_count = len(text) - len(text.encode("ascii", "ignore"))
    if non_ascii_count < len(text) / 8:
        return text
    decomposed = unicodedata.normalize("NFD", text.lower())
    accented_count = len(re.findall(_ACCENTED_SYLLABLE_PAIR, decomposed))
    if accented_count < _MIN_ACCENTED_SYLLABLE_PAIRS:
        return text
    is_excessive = accented_count >= _MIN_ACCENTED_PAIR_SHARE * len(re.findall(_SYLLABLE_PAIR, decomposed))
    return _remove_accents(text) if is_excessive else text


def _remove_accents(text: str) -> str:
    """Letters of other scripts keep their marks."""
    return unicodedata.normalize("NFC", re.sub(_MARKS_ON_ASCII, "", unicodedata.normalize("NFD", text)))


def _replace_homoglyphs(text: str) -> str:
    """Rewrite each word that mixes scripts in the script of the surrounding text."""
    if not re.search(_SCRIPT_CHANGE, text):
        return text
    words = re.findall(_NON_LATIN_WORD, text)
    mixed_words = {word for word in words if len(word) >= _MIN_MIXED_WORD_CHARS and re.search(_SCRIPT_CHANGE, word)}
    if not mixed_words:
        return text
    native_words = {word for word in words if not _is_latin_spelling(word)}
    is_latin_text = len(mixed_words - native_words) > len(native_words)

    def replace_word(match: re.Match[str]) -> str:
        word = match[0]
        if word in mixed_words and not is_latin_text:
            cyrillic_word: str = disarm.normalize_confusables(word, target_script="cyrillic")
            if re.fullmatch("[А-яЁё]+", cyrillic_word):
                return cyrillic_word
        if word not in native_words and (is_latin_text or word in mixed_words):
            return "".join(map(_convert_to_latin, word))
        return word

    return re.sub(_NON_LATIN_WORD, replace_word, text)


def _is_latin_spelling(word: str) -> bool:
    """Whether each letter of `word` is Latin or resembles one Latin letter."""
    return all(re.fullmatch("[a-zA-ZÀ-ɏ]", _convert_to_latin(letter)) for letter in set(word))


@lru_cache(maxsize=2048)
def _convert_to_latin(letter: str) -> str:
    compatible = unicodedata.normalize("NFKC", letter)
    return compatible if compatible <= "ɏ" else disarm.normalize_confusables(compatible)


def _join_spaced_letters(text: str) -> str:
    """Convert "F R E E" and "F.R.E.E" to "FREE"."""
    if not may_have_spaced_letters(text):
        return text
    text = re.sub(_SINGLE_CHARACTER_RUN, _join_run, text)
    return re.sub(_SPACED_LETTERS, lambda match: match[0][::2], text)


def _join_run(match: re.Match[str]) -> str:
    run = match[0]
    if not re.search(_SPACED_LETTERS, run):
        return run
    words = ["".join(word.split()) for word in re.split(r"\s{2,}", run)]
    return " ".join(_segment_words(word) if len(word) > _MAX_UNSEGMENTED_CHARS else word for word in words)


def _segment_words(text: str) -> str:
    """Restore the word boundaries of English text that was spaced evenly."""
    text = re.sub(r"(?<=[,.:;!?])(?=[^\W\d])|(?<=[a-z])(?=[A-Z\d$])|(?<=[\d%])(?=[a-zA-Z])", " ", text)
    return re.sub(r"\b[a-zA-Z]{4,}\b", lambda match: " ".join(segment_letters(match[0])), text)
