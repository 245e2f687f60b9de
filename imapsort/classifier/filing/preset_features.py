"""Features for recognizing newsletters, receipts and notifications without any of the user's mail.

The training set holds few messages in most languages. Lexicon features are shared by all languages, so a weight that
is learned from one language applies to the others.
"""

import re
import unicodedata

from imapsort.classifier.filing.features import MessageFeatures, hash_tokens, split_words
from imapsort.domain.parsed_message import ParsedMessage

_OPENING_CHARS = 1_000

# Case-folded stems in English, German, Dutch, French, Spanish, Portuguese, Italian, Polish, Swedish, Danish,
# Norwegian, Turkish, Russian, Japanese, Chinese and Korean. "_" stands for a space.
_LEXICON = frozendict(
    receipt="""receipt invoice your_order order_confirm order_# order_number order_no your_purchase your_booking
        booking_confirm your_reservation your_ticket payment_received payment_confirm your_payment refund
        rechnung quittung beleg bestellung bestellnummer bestellbestätigung buchung factuur bestelling bestelnummer
        aankoop boeking facture reçu_de votre_reçu commande votre_achat réservation factura recibo pedido tu_compra
        su_compra fatura nota_fiscal sua_compra comprovante encomenda fattura ricevuta ordine acquisto prenotazione
        faktura paragon zamówieni kvitto beställning kvittering ordrebekr orderbekr sipariş makbuz заказ квитанц
        ваш_чек кассовый_чек покупк 注文 領収 請求書 購入 订单 訂單 发票 發票 收据 收據 주문 영수증 결제""",
    shipment="""shipped shipment dispatched delivered out_for_delivery tracking_n your_parcel your_package versandt
        versandbestätigung sendung paket verzonden pakket bezorg expédi colis enviado paquete entrega rastre spedit
        spedizione pacco przesyłk paczk skickat pakke kargo посылк доставк 発送 配送 配達 发货 快递 包裹 배송""",
    total="""subtotal total amount_paid amount_charged payment_method vat_ gesamt summe betrag mwst totaal bedrag btw
        montant tva_ ttc importe iva_ importo razem kwota summa moms toplam tutar итого сумма 合計 税込 金額 合计 金额
        实付 합계 금액""",
    newsletter="""newsletter weekly monthly this_week digest edition issue_# in_this_issue roundup bulletin briefing
        read_more ausgabe rundbrief wochen weiterlesen nieuwsbrief editie lees_meer infolettre lettre_d édition hebdo
        cette_semaine boletín edición semanal esta_semana boletim edição edizione settiman biuletyn nyhetsbrev
        nyhedsbrev bülten рассылк выпуск дайджест メルマガ メールマガジン ニュースレター 今週 周刊 週報 周报
        本期 电子报 電子報 뉴스레터""",
    promotion="""%_off discount free_shipping shop_now _sale coupon rabatt angebot gutschein korting aanbieding soldes
        réduction promo descuento oferta rebajas desconto sconto offert saldi rabat erbjudande tilbud indirim скидк
        распродаж セール クーポン 割引 优惠 優惠 折扣 할인""",
    unsubscribe="""unsubscribe in_browser in_your_browser view_online abmelden abbestellen im_browser afmelden
        uitschrijven désinscri désabonn de_baja descadastr cancelar_inscri cancelar_a_sub disiscri annulla_l wypisz
        avregistrera afmeld abonelik отписат 配信停止 配信解除 退订 退訂 取消订阅 수신거부""",
    notification="""notification notice alert reminder commented mentioned_you liked_your new_follower new_message
        sent_you tagged_you shared_ assigned replied_to is_ready is_available statement benachrichtig erinnerung
        kommentiert erwähnt neue_nachricht melding herinnering gereageerd nieuw_bericht rappel commenté mentionné
        nouveau_message notificaci recordatorio aviso comentó comentado mencion notificaç lembrete comentou notifica
        promemoria avviso commentato menzionat powiadomieni przypomnieni påminnelse påmindelse kommenter bildirim
        hatırlat уведомлени напоминан комментир 通知 お知らせ コメント 提醒 评论 評論 알림 댓글""",
)
_STEMS = frozendict({name: [stem.replace("_", " ") for stem in stems.split()] for name, stems in _LEXICON.items()})
_ASCII_STEMS = frozendict({name: list(filter(str.isascii, stems)) for name, stems in _STEMS.items()})
_PRICE = re.compile(r"[$€£¥₽₩₹]\s?\d|\d\s?(?:[€₽円元원]|zł|kr\b|eur\b|usd\b|chf\b|руб)")
_ROLE_MAILBOX = re.compile(
    r"reply|respond|r[eé]pond|notif|alert|news|info|order|billing|receipt|invoice|shop|store|service|support|account"
    r"|update|team|hello|mailer|auto|confirm|bestell|rechnung|fact?ur|fatt?ur|pedido|command|ordin"
)


def extract_preset_features(message: ParsedMessage) -> MessageFeatures:
    """Return the groups: body stems, subject stems, stems of the sender's name and mailbox, and signals."""
    subject, text = (
        unicodedata.normalize("NFKC", value).casefold() for value in (message.subject, message.text[:_OPENING_CHARS])
    )
    mailbox = message.sender.rpartition("@")[0]
    searched_fields = {"subject": f" {subject} ", "body": f"{text} "}
    signals = {f"{field} {topic}" for field, value in searched_fields.items() for topic in find_topics(value)}
    conditions = {
        "list-unsubscribe": any(name == "list-unsubscribe" for name, _ in message.headers),
        "price": _PRICE.search(text),
        "automated sender": has_role_address(message),
        "links": message.links,
    }
    signals.update(name for name, condition in conditions.items() if condition)
    return hash_tokens(
        _extract_stems(text),
        _extract_stems(subject),
        _extract_stems(f"{mailbox} {message.sender_name}"),
        {signal.encode() for signal in signals},
    )


def find_topics(folded_text: str) -> set[str]:
    """Return the names of the lexicon entries that occur in `folded_text`."""
    lexicon = _ASCII_STEMS if folded_text.isascii() else _STEMS
    return {topic for topic, stems in lexicon.items() if any(map(folded_text.__contains__, stems))}


def has_role_address(message: ParsedMessage) -> bool:
    return bool(_ROLE_MAILBOX.search(message.sender.rpartition("@")[0]))


def _extract_stems(text: str) -> set[bytes]:
    """Truncate each word to about six letters, which removes most inflections."""
    return {word[:6] if word.isascii() else word[:10] for word in split_words(text)}
