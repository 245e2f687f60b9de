"""The messages are model-written, and are not part of the presets' training data."""

import pytest

from imapsort.classifier.filing.presets import predict_preset
from imapsort.domain.parsed_message import ParsedMessage

UNSUBSCRIBE = (("list-unsubscribe", "<https://example.org/leave>"),)


def find_preset(sender, subject, text, **fields):
    match = predict_preset(ParsedMessage(sender=sender, subject=subject, text=text, **fields))
    return match and match.preset


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("The Monday Brief", "This week: tide pools, a new bridge, and three books. Read more. Unsubscribe here."),
        ("Neues aus dem Verlag im März", "In dieser Ausgabe: Lesungen und Neuerscheinungen. Newsletter abbestellen"),
        ("La lettre du musée", "Cette semaine, deux expositions à découvrir. Se désinscrire"),
        ("Boletín de abril", "Las novedades de esta semana en el barrio. Darse de baja"),
        ("Дайджест недели", "Пять статей о городе и науке. Отписаться от рассылки"),
        ("今週のおすすめ記事", "今週のメールマガジンをお届けします。配信停止はこちら"),
    ],
)
def test_recognizes_newsletters(subject, text):
    assert find_preset("editor@paper.example", subject, text, headers=UNSUBSCRIBE) == "newsletters"


@pytest.mark.parametrize("headers", [(), UNSUBSCRIBE])
@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("Your receipt from Kiln & Co", "Thanks for your order. 1 x mug $14.00. Total $15.12, paid by Visa."),
        ("Ihre Rechnung 20931", "Vielen Dank für Ihre Bestellung. Gesamtbetrag 48,90 € inkl. MwSt."),
        ("Confirmation de votre commande", "Merci pour votre achat. Montant total : 32,00 € TTC."),
        ("Confirmación de tu pedido", "Gracias por tu compra. Importe total: 19,95 €."),
        ("Bevestiging van je bestelling", "Bedankt voor je aankoop. Totaal € 24,50 inclusief btw."),
        ("ご注文ありがとうございます", "ご注文番号 5521 合計 3,300円（税込）"),
    ],
)
def test_recognizes_receipts(subject, text, headers):
    assert find_preset("kiln@kiln.example", subject, text, headers=headers) == "receipts"


@pytest.mark.parametrize("headers", [(), UNSUBSCRIBE])
@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("Mira commented on your photo", "Mira wrote: lovely light! View the comment. Change notification settings."),
        ("You have a new follower", "Tomas started following you. See their profile."),
        ("Jonas hat deinen Beitrag kommentiert", "Sieh dir den Kommentar an. Benachrichtigungen verwalten."),
        ("Vous avez un nouveau message", "Léa vous a écrit. Gérer vos notifications."),
        ("Ana te mencionó en un comentario", "Ver el comentario. Configura tus notificaciones."),
    ],
)
def test_recognizes_notifications(subject, text, headers):
    assert find_preset("notifications@social.example", subject, text, headers=headers) == "notifications"


@pytest.mark.parametrize(
    ("subject", "text", "fields"),
    [
        ("Saturday", "Shall we meet at the market at ten? I owe you $20 for the tickets.", {}),
        ("Weekly planning", "Hi all, can we move the meeting to Thursday? I have not finished the slides.", {}),
        ("Urlaub", "Hallo Eva, hast du schon Pläne für den Sommer? Liebe Grüße", {}),
        ("Re: Your invoice", "The total of $120 looks wrong to me.", {"referenced_ids": ("1@example.org",)}),
        ("Weekly digest?", "Unsubscribe", {"headers": (*UNSUBSCRIBE, ("list-post", "<mailto:club@example.org>"))}),
        ("", "", {}),
    ],
)
def test_mail_from_people_matches_no_preset(subject, text, fields):
    assert find_preset("sam@example.org", subject, text, **fields) is None
