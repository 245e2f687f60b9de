import pytest

from imapsort.domain.obfuscation import deobfuscate_text

SENTENCE = "Dear friend, you have been approved for a lower mortgage rate. Click here to receive your free quote."
SUBSTITUTIONS = {
    "Cyrillic": str.maketrans("aceiopy", "асеіору"),
    "Greek": str.maketrans("aov", "αον"),
    "mathematical bold": {code: code - ord("a") + 0x1D41A for code in range(ord("a"), ord("z") + 1)},
    "circled": {code: code - ord("a") + 0x24D0 for code in range(ord("a"), ord("z") + 1)},
    "small capitals": str.maketrans("aeor", "ᴀᴇᴏʀ"),
    "accented vowels": str.maketrans("aeiou", "áéíóú"),
}


@pytest.mark.parametrize("alphabet", SUBSTITUTIONS)
def test_substituted_letters_are_restored(alphabet):
    assert deobfuscate_text(SENTENCE.translate(SUBSTITUTIONS[alphabet])) == SENTENCE


@pytest.mark.parametrize("insertion", ["\u200b", "\u200d", "\xad", "\u2060", "\u0301", "\u0336", "\u0323\u0308\u035c"])
@pytest.mark.parametrize("insert_after", [str.isalpha, bool], ids=["letters", "every character"])
def test_inserted_characters_are_removed(insertion, insert_after):
    obfuscated = "".join(character + insertion * insert_after(character) for character in SENTENCE)
    assert deobfuscate_text(obfuscated) == SENTENCE


@pytest.mark.parametrize(
    ("obfuscated", "expected"),
    [
        ("Get it F R E E today", "Get it FREE today"),
        ("V.i.a.g.r.a and C-i-a-l-i-s", "Viagra and Cialis"),
        ("G e w i n n e n   S i e   j e t z t", "Gewinnen Sie jetzt"),
        ("с к и д к а", "скидка"),
        ("Большая cкидкa на всё", "Большая скидка на всё"),
        ("Your PаyPal account", "Your PayPal account"),
        (" ".join(SENTENCE.replace(" ", "")), SENTENCE),
    ],
)
def test_obfuscated_words_are_restored(obfuscated, expected):
    assert deobfuscate_text(obfuscated) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Привет! Я купил новый iPhone, а у соседа сервер на Linux. Он ещё работает, и всё хорошо.",
        "Ваш заказ готов: SMSки придут позже, а сорока на окне.",
        "Καλημέρα, το πακέτο σας από την Amazon έφτασε και είναι στο κατάστημα.",
        "Cảm ơn bạn đã đặt hàng. Đơn hàng của bạn sẽ được giao trước ngày mười.",
        "नमस्ते, आपका ऑर्डर भेज दिया गया है। धन्यवाद!",
        "Vážený zákazníku, děkujeme za váš nákup. Zásilka dorazí příští týden.",
        "Hyvää päivää! Lähetämme tilauksesi tänään, ja se on perillä ylihuomenna.",
        "Değerli müşterimiz, günümüzün en büyük ürünü için teşekkürler.",
        "ご注文ありがとうございます。商品は明日発送します。",
        "The U.S.A. sample is 5 μm thick, has 10 kΩ, and comes in sizes S M L XL: 1 2 3 4 5.",
        "1\u20e3 first 2\u20e3 second 3\u20e3 café",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert deobfuscate_text(text) == text
