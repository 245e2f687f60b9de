"""Presets for the large mail providers."""

import ipaddress
from typing import Literal

import msgspec

Security = Literal["tls", "starttls"]
OAuthProvider = Literal["microsoft", "google"]

DEFAULT_QUARANTINE = "Quarantine"


class Provider(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    host: str
    port: int = 993
    security: Security = "tls"
    other_hosts: tuple[str, ...] = ()
    domains: tuple[str, ...]
    mx_domains: tuple[str, ...] = ()  # A custom domain is hosted by this provider if its MX host is under one of these.
    quarantine: str = DEFAULT_QUARANTINE
    password_steps: tuple[str, ...] = ()  # Empty if the provider accepts only OAuth.
    oauth: OAuthProvider | None = None
    may_want_short_username: bool = False
    certificate_step: str = ""  # Set if the certificate is self-signed.


def _expand_domains(names: str, suffixes: str) -> tuple[str, ...]:
    return tuple(f"{name}.{suffix}" for name in names.split() for suffix in suffixes.split())


_GMX_STEPS = (
    "In webmail, open Settings > POP3 & IMAP and allow access. It is off until you do.",
    "Use your usual password, or with two-factor sign-in an application-specific one from the security settings.",
)

GMAIL = Provider(
    name="Gmail",
    host="imap.gmail.com",
    other_hosts=("imap.googlemail.com",),
    domains=("gmail.com", "googlemail.com"),
    mx_domains=("google.com", "googlemail.com"),
    password_steps=(
        "Gmail refuses your usual password here. Turn on 2-Step Verification if it is off.",
        "Create an app password at https://myaccount.google.com/apppasswords and copy its 16 letters.",
        "If your Workspace administrator has turned app passwords off, use `imapsort init --oauth google`.",
    ),
    oauth="google",
)
MICROSOFT = Provider(
    name="Outlook.com and Microsoft 365",
    host="outlook.office365.com",
    other_hosts=("imap-mail.outlook.com", "outlook.office.com"),
    domains=(
        "msn.com",
        *_expand_domains("outlook hotmail", "com de es fr it"),
        *_expand_domains("hotmail live", "ca co.uk com.au nl se"),
        *_expand_domains("live", "com de fr it"),
    ),
    mx_domains=("outlook.com", "mx.microsoft"),
    oauth="microsoft",
)
ICLOUD = Provider(
    name="iCloud",
    host="imap.mail.me.com",
    domains=("icloud.com", "me.com", "mac.com"),
    mx_domains=("mail.icloud.com",),
    password_steps=(
        "iCloud refuses your Apple Account password here.",
        "At https://account.apple.com open Sign-In and Security > App-Specific Passwords, and create one.",
        "With a custom domain, sign in with your iCloud address (`--username`).",
    ),
    may_want_short_username=True,
)
YAHOO = Provider(
    name="Yahoo",
    host="imap.mail.yahoo.com",
    domains=("ymail.com", "rocketmail.com", *_expand_domains("yahoo", "com ca co.in co.uk com.au com.br de es fr it")),
    password_steps=(
        "Yahoo refuses your usual password here.",
        "Generate an app password at https://login.yahoo.com/account/security.",
    ),
)
AOL = Provider(
    name="AOL",
    host="imap.aol.com",
    domains=("aim.com", *_expand_domains("aol", "com co.uk de fr")),
    password_steps=(
        "AOL refuses your usual password here.",
        "Generate an app password at https://login.aol.com/account/security.",
    ),
)
FASTMAIL = Provider(
    name="Fastmail",
    host="imap.fastmail.com",
    domains=_expand_domains("fastmail", "com fm net org us co.uk com.au"),
    mx_domains=("messagingengine.com",),
    password_steps=(
        "Fastmail refuses your usual password here.",
        "In Settings > Privacy & Security, create an app password with access to mail (IMAP).",
    ),
)
GMX = Provider(
    name="GMX", host="imap.gmx.net", domains=_expand_domains("gmx", "net de at ch"), password_steps=_GMX_STEPS
)
GMX_COM = Provider(
    name="GMX.com", host="imap.gmx.com", domains=_expand_domains("gmx", "com co.uk es fr us"), password_steps=_GMX_STEPS
)
WEB_DE = Provider(name="Web.de", host="imap.web.de", domains=("web.de",), password_steps=_GMX_STEPS)
PROTON = Provider(
    name="Proton Mail Bridge",
    host="127.0.0.1",
    port=1143,
    security="starttls",
    domains=("proton.me", "protonmail.com", "protonmail.ch", "pm.me"),
    mx_domains=("protonmail.ch",),
    quarantine="Folders/Quarantine",  # Bridge refuses to create a folder at the top level.
    password_steps=(
        "Proton needs a paid plan, and Proton Mail Bridge running on this machine.",
        "Use the IMAP password that Bridge shows for the account, not your Proton password.",
    ),
    certificate_step="In Bridge, choose Settings > Advanced settings > Export TLS certificates.",
)

PROVIDERS = (GMAIL, MICROSOFT, ICLOUD, YAHOO, AOL, FASTMAIL, GMX, GMX_COM, WEB_DE, PROTON)

# The first entry of each is an introduction, and the rest are steps.
REGISTRATION_STEPS = {
    "microsoft": (
        "Microsoft accepts only OAuth, through an app that you register yourself. Allow about ten minutes. "
        "A personal account needs an Azure account for that, and a work account often an administrator's approval.",
        "At https://entra.microsoft.com open App registrations > New registration, and call it imapsort.",
        "As account types, choose any organizational directory and personal Microsoft accounts.",
        "As redirect URI, choose Public client/native (mobile & desktop), enter http://localhost, and register.",
        "For --device-code, also open Authentication and turn on Allow public client flows.",
        "In Outlook.com, open Settings > Mail > Forwarding and IMAP, and let apps use IMAP.",
        "Copy the Application (client) ID from the app's Overview.",
    ),
    "google": (
        "OAuth at Google needs an app that you register yourself. An app password is much quicker.",
        "At https://console.cloud.google.com create a project, and open Google Auth Platform.",
        "As audience, choose Internal if it is offered. Else choose External and publish the app: "
        "while it is in Testing, you would have to sign in again every 7 days.",
        "Under Clients, create one of the type Desktop app, and copy its ID and secret.",
    ),
}


def find_provider(username: str, host: str | None = None, port: int | None = None) -> Provider | None:
    """Return the preset for an account. `host` takes precedence over the domain of `username`."""
    domain = username.rpartition("@")[2].lower()
    if host is None:
        return next((provider for provider in PROVIDERS if domain in provider.domains), None)
    if is_loopback(host):  # Any local server is on loopback, so the host does not identify Bridge.
        return PROTON if domain in PROTON.domains or port == PROTON.port else None
    return next((provider for provider in PROVIDERS if host.lower() in (provider.host, *provider.other_hosts)), None)


def find_provider_by_mx(exchange: str) -> Provider | None:
    dotted_host = "." + exchange.lower().rstrip(".")
    for provider in PROVIDERS:
        if any(dotted_host.endswith("." + domain) for domain in provider.mx_domains):
            return provider
    return None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
