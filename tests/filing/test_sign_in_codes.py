import pytest

from imapsort.domain.parsed_message import ParsedMessage
from imapsort.policy.filing_codes import is_sign_in_message


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("Your code is 482913", ""),
        ("Kiln & Co", "Use 771 204 as your one-time code."),
        ("Kiln & Co", "Your code is 771204. Do not share it."),
        ("Your verification code", "2024"),
        ("Action needed", "Enter K7Q-2MX to finish signing in."),
        ("Sign in to Kiln", "Follow this link."),
        ("Reset your password", "Follow this link."),
        ("Anmeldung", "Ihr Code lautet 604118."),
        ("Connexion", "Votre code : 381 904"),
        ("Tu cuenta", "Tu código de seguridad es 740215."),
        ("Logowanie", "Twój kod jednorazowy: 559102"),
        ("Inloggning", "Din engångskod är 220417."),
        ("Вход в аккаунт", "Ваш код: 4821"),
        ("お知らせ", "認証コードは５８３１０２です。"),
        ("通知", "您的验证码为602841，请勿泄露。"),
        ("안내", "인증번호는 829104입니다."),
        ("حسابك", "رمز التحقق هو 482913"),
    ],
)
def test_recognizes_sign_in_mail(subject, text):
    assert is_sign_in_message(ParsedMessage(subject=subject, text=text))


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("Spring sale", "Use code SPRING20 for 20% off."),
        ("Your receipt", "Order #482913, total $1204.50. Sign in to see it."),
        ("Security weekly", "The best code of 2026, and how we verify it."),
        ("Your order", "Order 482913 ships to postal code 90210."),
        ("Password managers compared", "We tested 1200 of them."),
    ],
)
def test_other_numbers_are_not_sign_in_codes(subject, text):
    assert not is_sign_in_message(ParsedMessage(subject=subject, text=text))
