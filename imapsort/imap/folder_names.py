"""Recognize special folders by name, for servers and clients that set no special-use attribute."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import Literal

from imapsort.config.accounts import normalize_name


def _parse_names(text: str) -> frozenset[str]:
    return frozenset(normalize_name(name.strip()) for name in text.split(","))


JUNK_NAMES = _parse_names(
    """Junk, Spam, Junk Email, Junk E-mail, Junk Mail, Junk-E-Mail, Spamverdacht, Spambox, Courrier indésirable,
    Indésirables, Pourriel, Correo no deseado, Correu brossa, Posta indesiderata, Lixo Eletrônico, Lixo Eletrónico,
    E-mail de Lixo, Ongewenste e-mail, Skräppost, Uønsket e-post, Uønsket mail, Uønsket post, Søppelpost, Ruslpóstur,
    Roskaposti, Rämpspost, Mēstules, Nevēlamais e-pasts, Šlamštas, Brukalas, Wiadomości-śmieci, Nevyžádaná pošta,
    Nevyžiadaná pošta, Levélszemét, Neželena pošta, Neželjena pošta, Bezvrijedna e-pošta, E-mail nedorit,
    Gereksiz E-posta, İstenmeyen, Ανεπιθύμητα, Ανεπιθύμητη αλληλογραφία, Спам, Нежелательная почта, Небажана пошта,
    Нежелана поща, דואר זבל, البريد العشوائي, هرزنامه, Thư rác, อีเมลขยะ, จดหมายขยะ, 垃圾邮件, 垃圾郵件, 垃圾箱,
    迷惑メール, 스팸메일함, 스팸함, 정크 메일"""
)
FALLBACK_JUNK_NAMES = _parse_names("Bulk Mail, Bulk")  # Users also file newsletters under these names.
SENT_NAMES = _parse_names(
    """Sent, Sent Items, Sent Messages, Sent Mail, Sent-mail, Gesendet, Gesendete Elemente, Gesendete Objekte,
    Envoyés, Éléments envoyés, Messages envoyés, Enviados, Enviadas, Elementos enviados, Itens Enviados, Posta inviata,
    Inviata, Verzonden, Verzonden items, Skickat, Sendt, Sendt post, Sendte elementer, Lähetetyt, Saadetud, Wysłane,
    Elementy wysłane, Odeslané, Odeslaná pošta, Odoslané, Odoslaná pošta, Elküldött, Elküldött elemek, Poslano, Trimise,
    Elemente trimise, Gönderilmiş Öğeler, Gönderilenler, Απεσταλμένα, Отправленные, Надіслані, Изпратени, פריטים שנשלחו,
    العناصر المرسلة, Đã gửi, Terkirim, 已发送, 已发送邮件, 寄件備份, 送信済み, 送信済みアイテム, 보낸 편지함,
    Envoyé, Enviado, Inviati, Odesláno, Gönderildi, 已发邮件, 送信済みメール, 보낸편지함"""
)
TRASH_NAMES = _parse_names(
    """Trash, Trash Can, Trashcan, Bin, Recycle Bin, Wastebasket, Rubbish, Rubbish Bin, Deleted, Deleted Items,
    Deleted Messages, Deleted Mail, Papierkorb, Mülleimer, Gelöscht, Gelöschte Elemente, Gelöschte Objekte,
    Gelöschte Nachrichten, Corbeille, Poubelle, Éléments supprimés, Messages supprimés, Papelera, Eliminados,
    Elementos eliminados, Paperera, Elements suprimits, Zakarrontzia, Papeleira, Lixeira, Lixo, Reciclagem,
    Itens Excluídos, Itens Eliminados, Cestino, Posta eliminata, Prullenbak, Prullenmand, Verwijderde items, Asblik,
    Papperskorg, Papperskorgen, Borttaget, Borttagna objekt, Papirkurv, Papirkurven, Papirkorg, Slettet, Slettet post,
    Slettede elementer, Søppelkasse, Rusl, Ruslafata, Roskakori, Poistetut, Prügikast, Kustutatud, Atkritne, Miskaste,
    Izdzēstie vienumi, Šiukšlinė, Šiukšliadėžė, Panaikinti elementai, Kosz, Elementy usunięte, Koš, Kôš,
    Odstraněná pošta, Odstránené položky, Kuka, Lomtár, Törölt elemek, Smeti, Izbrisano, Smeće, Otpad, Otpaci,
    Izbrisane stavke, Coș de gunoi, Coş de gunoi, Gunoi, Elemente șterse, Hedhurina, Çöp, Çöp Kutusu, Silinmiş Öğeler,
    Κάδος, Κάδος απορριμμάτων, Απορρίμματα, Διαγραμμένα, Διαγεγραμμένα, Корзина, Удаленные, Удалённые, Кошик, Смітник,
    Видалені, Сметніца, Кошче, Изтрити, Отпад, Смеће, Корпа, Sbwriel, Bruscar, אשפה, פריטים שנמחקו, المهملات,
    سلة المهملات, المحذوفات, العناصر المحذوفة, سطل زباله, ट्रैश, रद्दी, Thùng rác, ถังขยะ, รายการที่ถูกลบ, Sampah,
    Tong Sampah, Item Terhapus, Basurahan, 已删除, 已删除邮件, 废纸篓, 废件箱, 回收站, 垃圾桶, 刪除的郵件, 已刪除,
    ゴミ箱, ごみ箱, 削除済みアイテム, 휴지통, 지운 편지함"""
)
DRAFT_NAMES = _parse_names(
    """Drafts, Draft, Entwürfe, Entwurf, Brouillons, Brouillon, Borradores, Borrador, Rascunhos, Rascunho, Bozze, Bozza,
    Concepten, Utkast, Kladder, Luonnokset, Wersje robocze, Kopie robocze, Koncepty, Piszkozatok, Taslaklar, Πρόχειρα,
    Черновики, Чернетки, 草稿, 草稿箱, 下書き, 임시 보관함, 임시보관함"""
)
# Folders that do not hold received mail. "Sync Issues" is where Outlook stores conflict copies.
NON_MAIL_NAMES = DRAFT_NAMES | _parse_names(
    """Outbox, Postausgang, Boîte d'envoi, Bandeja de salida, Caixa de Saída, Posta in uscita, Postvak UIT,
    Utkorgen, Udbakke, Utboks, Lähtevät, Skrzynka nadawcza, Исходящие, 发件箱, 送信トレイ, 보낼 편지함, Templates,
    Scheduled, Notes, Notizen, Conversation History, Historique des conversations, Verlauf der Unterhaltung,
    Historial de conversaciones, Cronologia conversazioni, Histórico de Conversa, Gesprekgeschiedenis, 对话历史记录,
    RSS Feeds, All Mail, Unbekannt, 病毒文件夹, Sync Issues, Synchronisierungsprobleme, Problèmes de synchronisation,
    Problemas de sincronización, Problemas de Sincronização, Problemi di sincronizzazione, Synchronisatieproblemen,
    Synkroniseringsproblem, Synkroniseringsproblemer, Synkroniseringsfejl, Synkroniseringsfeil, Synkronointiongelmat,
    Problemy z synchronizacją, Problémy synchronizace, Potíže se synchronizací, Szinkronizálási problémák,
    Szinkronizálási hibák, Eşitleme Sorunları, Θέματα συγχρονισμού, Ошибки синхронизации, 同步问题, 同步問題, 同步失敗,
    同期の問題, 同期の失敗, 동기화 문제"""
)
# Exchange lists its calendar, contacts, tasks and journal as folders, under localized names and without attributes.
GROUPWARE_NAME_GROUPS = (
    _parse_names(
        """Calendar, Kalender, Calendrier, Calendario, Calendário, Agenda, Kalenteri, Kalendarz, Kalendář, Kalendár,
        Naptár, Takvim, Ημερολόγιο, Календарь, Календар, לוח שנה, التقويم, 日历, 行事曆, 予定表, 일정"""
    ),
    _parse_names(
        """Contacts, Kontakte, Contactos, Contatos, Contatti, Contactpersonen, Kontakter, Kontaktpersoner, Yhteystiedot,
        Kontakty, Névjegyalbum, Névjegyek, Kişiler, Επαφές, Контакты, Контакти, אנשי קשר, جهات الاتصال, 联系人, 連絡人,
        連絡先, 연락처"""
    ),
    _parse_names(
        """Tasks, Aufgaben, Tâches, Tareas, Tarefas, Attività, Taken, Uppgifter, Opgaver, Oppgaver, Tehtävät, Zadania,
        Úkoly, Úlohy, Feladatok, Görevler, Εργασίες, Задачи, Завдання, משימות, المهام, 任务, 工作, タスク, 작업"""
    ),
    _parse_names(
        """Journal, Diario, Diário, Logboek, Logg, Päivyri, Dziennik, Deník, Napló, Günlük, Дневник, 日记, 日誌,
        ジャーナル, 업무 일지"""
    ),
)

type SpecialUse = Literal["junk", "trash", "sent", "drafts"]

_NAMES_BY_SPECIAL_USE: frozendict[SpecialUse, frozenset[str]] = frozendict(
    {"junk": JUNK_NAMES, "trash": TRASH_NAMES, "sent": SENT_NAMES, "drafts": DRAFT_NAMES}
)


class ExclusionReason(StrEnum):
    """Why an ordinary folder is not used as ham. Each value completes the sentence "It is left out because ..."."""

    SPAM_NAME = "its name says that it holds spam"
    TRASH_NAME = "its name says that it holds deleted mail"
    BLOCKED_MAIL_NAME = "its name says that it holds mail from blocked senders"


# Words that leave a folder's subject unchanged. Any other word, as in "Spam-filter project" or "Not spam", may change
# it, so the folder is then judged by its content.
_QUALIFIERS = _parse_names(
    """old, older, new, my, all, more, archive, archived, backup, bak, copy, of, from, the, to, is, as, and, imported,
    import, migrated, saved, recovered, previous, former, local, server, folder, box, mail, mails, e, email, emails,
    message, messages, items, learn, learned, train, training, report, reported, missed, caught, filtered, confirmed,
    verified, known, probable, probably, possible, possibly, maybe, likely, suspect, suspected, potential, definite,
    certain, high, low, auto, manual, review, samples, collection, trap, sa, sane, sender, senders, gmail, google,
    yahoo, aol, outlook, hotmail, icloud, exchange, thunderbird, apple, work, home, personal, alt, alter, alte, altes,
    archiv, ordner, ancien, anciens, vieux, archives, antiguo, viejo, archivo, antigo, vecchio, archivio, oud, oude,
    archief, gammal, gammel, arkiv, vanha, stary, старый, архив, 旧"""
)
_EXCLUDED_NAMES = frozendict(
    {
        ExclusionReason.SPAM_NAME: JUNK_NAMES
        | _parse_names(
            "Spams, Junkmail, Spammail, Spamtrap, Caughtspam, Phishing, Scam, Scams, Quarantine, Quarantäne"
        ),
        ExclusionReason.TRASH_NAME: TRASH_NAMES | _parse_names("Delete"),
        ExclusionReason.BLOCKED_MAIL_NAME: _parse_names(
            "BlackHole, Blackhole, Blocked, Blacklist, Blacklisted, Blocklist, Screened Out, Killfile"
        ),
    }
)
_WORD_BOUNDARY = re.compile(r"[\s\d!-/:-@\[-`{-~]+|(?<=[a-z])(?=[A-Z])")


def find_special_use(display_name: str) -> SpecialUse | None:
    """Classify the name of a top-level folder or a Gmail label."""
    name = normalize_name(display_name)
    return next((special_use for special_use, names in _NAMES_BY_SPECIAL_USE.items() if name in names), None)


@lru_cache(maxsize=4096)  # Called for every folder on every pass.
def find_exclusion_reason(display_name: str) -> ExclusionReason | None:
    """Classify one path component, such as "Old-Spam-2024" or "@SaneBlackHole"."""
    return _REASONS_BY_STEM.get(_get_stem(display_name))


def _get_stem(display_name: str) -> str:
    """Return the words of `display_name` without digits, punctuation and qualifiers."""
    words = (normalize_name(word) for word in _WORD_BOUNDARY.split(display_name))
    return "".join(word for word in words if word not in _QUALIFIERS)


_REASONS_BY_STEM = frozendict({_get_stem(name): reason for reason, names in _EXCLUDED_NAMES.items() for name in names})
