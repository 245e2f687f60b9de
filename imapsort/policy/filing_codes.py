"""Recognizes sign-in mail: one-time codes, sign-in links, address confirmations and password resets.

Such mail expires within minutes, so it is never filed. A false positive only leaves a message in the Inbox.
"""

import re
import unicodedata

from imapsort.domain.parsed_message import ParsedMessage

_SEARCHED_BODY_CHARS = 1_500
_MAX_DISTANCE_CHARS = 120

# The patterns apply to case-folded text. Languages: English, German, Dutch, French, Spanish, Portuguese, Italian,
# Polish, Czech, Swedish, Danish, Norwegian, Finnish, Turkish, Indonesian, Vietnamese, Russian, Ukrainian, Greek,
# Arabic, Hebrew, Hindi, Japanese, Chinese and Korean.
_CODE_NOUN = (
    r"code|c[oó]digo|codice|clave|k[oó]d|koodi|şifre|\bpin\b|\botp\b|\b2fa\b|\btan\b|\bmã\b|код|κωδικ|رمز|קוד|कोड|ओटीपी"
    r"|コード|確認番号|認証番号|[验校动]证?[态验]?码|[驗認]證碼|인증 ?번호|코드"
)
_AUTHENTICATION = (
    r"verif|vérif|sign(?:ing)?.?in\b|log(?:ging)?.?(?:in|on)\b|one.time|single.use|temporary|security|authenti"
    r"|authori[sz]|two.(?:factor|step)|access|identity|it's you|expires? in|\d+ minut"
    r"|anmeld|einlog|einmal|bestätigungs|sicherheits|inlog|eenmalig|toegang|beveiliging|connexion|connecter|accès"
    r"|usage unique|sécurité|acceso|acesso|sesión|sessão|solo uso|seguridad|segurança|autentic|temporane|sicurezza"
    r"|weryfik|logowan|jednoraz|ověř|přihl|engångs|engangs|vahvistus"
    r"|kirjautu|doğrulama|giriş|masuk|xác (?:minh|thực|nhận)"
    r"|вход|подтвержд|одноразов|провероч|підтвердж|вхід|επαλήθευσ|σύνδεσ|تحقق|الدخول|אימות|सत्यापन"
    r"|認証|ログイン|ワンタイム|確認コード|验证|驗證|登录|登入|인증|로그인"
)
_ENTER_VERB = (
    r"\benter\b|\btype\b|eingeben|saisi|introdu|ingres|digit[ae]|inserisci|bevestig met|введите|入力|输入|輸入"
)
_PASSWORD = (
    r"password|passwort|kennwort|wachtwoord|mot de passe|contraseña|senha|palavra-passe|hasł|hesl|lösenord|adgangskode"
    r"|passord|salasan|şifre|parola|kata sandi|парол|パスワード|密码|密碼|비밀번호"
)
_RESET = (
    r"reset|forgot|recover|new pass|one.time|temporary|zurück|vergessen|neues|einmal|herstel|opnieuw|nieuw|réinitialis"
    r"|oubli|nouveau mot|restable|recuper|nueva|redefin|nova |reimpost|nuova|obnov|återställ|nulstil|tilbakestill"
    r"|sıfırla|tek kullanımlık|vergeten|set up|assistance|nowe|сброс"
    r"|восстанов|одноразов|再設定|リセット|ワンタイム|重置|重設|找回|재설정"
)
# These need no code to be present.
_SIGN_IN_PHRASE = re.compile(
    r"(?:verification|security|sign.?in|log.?in|authentication|one.time) (?:pass)?code|(?:magic|sign.?in|log.?in) link"
    r"|(?:verify|confirm) your (?:e-?mail|account|device|identity|sign.?in|log.?in)|^(?:sign|log) ?in to "
    r"|(?:bestätigungs|sicherheits|einmal|anmelde|verifizierungs|verificatie|inlog)-?code|(?:anmelde|inlog|login)-?link"
    r"|e-mail-adresse (?:zu )?bestätigen|bestätigen?(?: sie)? (?:deine|ihre) e-?mail|bevestig (?:je|uw) e-?mail"
    r"|(?:code|lien) de (?:vérification|connexion|sécurité)|(?:confirmez?|vérifiez?) (?:votre|ton) (?:adresse|e-?mail)"
    r"|(?:código|enlace|link) de (?:verifica|acc?ess?o|inicio de sesión)|(?:confirm|verifi)\w+ (?:tu|su|o seu|seu) "
    r"(?:correo|e-?mail)|(?:codice|link) di (?:verifica|accesso)"
    r"|(?:conferma|verifica) (?:il tuo indirizzo|la tua e-?mail)"
    r"|код подтверждения|(?:код|ссылка) для входа"
    r"|подтвердите (?:адрес|почт|e-?mail)|認証コード|確認コード|验证码|驗證碼|인증 ?번호"
)
_CODE_CONTEXT = re.compile(f"{_CODE_NOUN}|{_ENTER_VERB}")
_AUTHENTICATION_CONTEXT = re.compile(f"{_AUTHENTICATION}|{_PASSWORD}")
_PASSWORD_WORD = re.compile(_PASSWORD)
_RESET_WORD = re.compile(_RESET)
_STATED_CODE = re.compile(
    r"(?:your|ihr|dein|je|uw|votre|ton|tu|su|seu|tuo|twój|din|ваш) (?:code|c[oó]digo|codice|kode?|код)"
    r"(?: is| ist| lautet| est| es| é| è| to| är| er)?\W{1,3}\d{3} ?\d{1,5}\b"
)
_CODE_SUBJECT = re.compile(rf"(?:{_CODE_NOUN})\W{{1,3}}\d{{4,8}}\b|^\d{{4,8}} .*(?:{_CODE_NOUN})")
# Digits, possibly in groups, or capitals mixed with digits. Years, prices, dates and order numbers are excluded.
_CODE_VALUE = re.compile(
    r"(?=[\dA-Z])(?<![A-Za-z0-9#$€£/=])(?<!\d[.,:-])"
    r"(?:(?!(?:19|20)\d\d(?!\d))\d{4,8}|\d{3,4}[ -]\d{3,4}|\d\d \d\d \d\d|\d(?: \d){3,7}"
    r"|(?=[A-Z-]{0,8}\d)(?=[\d-]{0,8}[A-Z])(?:[A-Z\d]{5,8}|[A-Z\d]{3,4}-[A-Z\d]{3,4}))"
    r"(?![A-Za-z0-9/%]|[.,:-]\d)"
)


def is_sign_in_message(message: ParsedMessage) -> bool:
    subject = unicodedata.normalize("NFKC", message.subject)
    folded_subject = subject.casefold()
    if _SIGN_IN_PHRASE.search(folded_subject) or _CODE_SUBJECT.search(folded_subject):
        return True
    if _PASSWORD_WORD.search(folded_subject) and _RESET_WORD.search(folded_subject):
        return True
    text = f"{subject}\n{unicodedata.normalize('NFKC', message.text[:_SEARCHED_BODY_CHARS])}"
    for code in _CODE_VALUE.finditer(text):
        surroundings = text[max(0, code.start() - _MAX_DISTANCE_CHARS) : code.end() + _MAX_DISTANCE_CHARS]
        context = f"{folded_subject}\n{surroundings.casefold()}"
        if _CODE_CONTEXT.search(context) and (_AUTHENTICATION_CONTEXT.search(context) or _STATED_CODE.search(context)):
            return True
    return False
