import string

import pytest

from imapsort.domain.segmentation import segment_letters


@pytest.mark.parametrize("text", ["click here to claim your prize", "YOUR ACCOUNT IS SUSPENDED", "Cheap pills", ""])
def test_words_are_restored_with_their_case(text):
    assert segment_letters(text.replace(" ", "")) == text.split()


def test_letters_that_form_no_word_are_all_kept():
    letters = "".join(3 * letter for letter in string.ascii_letters)
    assert "".join(segment_letters(letters)) == letters
