"""Domains at which anyone can register an address, so that the domain says nothing about the sender."""

# Providers that operate under many public suffixes, such as yahoo.fr and hotmail.co.uk.
_PROVIDER_LABELS = "aol gmx hotmail live outlook yahoo yandex"
_PROVIDER_DOMAINS = """
126.com 139.com 163.com abv.bg aim.com aliyun.com att.net bellsouth.net bigpond.com bk.ru bluewin.ch bol.com.br
btinternet.com centrum.cz charter.net comcast.net cox.net daum.net docomo.ne.jp duck.com earthlink.net email.com
ezweb.ne.jp fastmail.com fastmail.fm foxmail.com free.fr freenet.de gmail.com googlemail.com hanmail.net hey.com
icloud.com inbox.lv inbox.ru interia.pl laposte.net libero.it list.ru mac.com mail.com mail.ru mailbox.org me.com
msn.com naver.com o2.pl onet.pl orange.fr pm.me posteo.de proton.me protonmail.com qq.com rambler.ru rediffmail.com
rocketmail.com rogers.com sbcglobal.net seznam.cz sfr.fr shaw.ca sina.com sky.com sohu.com t-online.de telenet.be
tuta.com tutanota.com ukr.net uol.com.br verizon.net virgilio.it wanadoo.fr web.de wp.pl ya.ru yeah.net ymail.com
ziggo.nl zoho.com zohomail.com
"""
_PROVIDERS = frozenset(f"{_PROVIDER_LABELS} {_PROVIDER_DOMAINS}".split())


def is_mail_provider(registrable_domain: str) -> bool:
    return registrable_domain in _PROVIDERS or registrable_domain.partition(".")[0] in _PROVIDERS
