"""A temporary Dovecot 2.3 or 2.4, whichever is installed."""

import base64
import contextlib
import os
import secrets
import shutil
import subprocess
import time
from functools import cache
from pathlib import Path

from imapclient import imap_utf7
from joserfc import jwk, jwt

from tests.support.server import DaemonServer

WITHOUT_MOVE = "IMAP4rev1 SASL-IR LITERAL+ ID ENABLE IDLE NAMESPACE UNSELECT CHILDREN UIDPLUS"


@cache
def find_dovecot() -> str:
    program = shutil.which("dovecot", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/local/sbin"]))
    if program is None:
        raise RuntimeError("Dovecot is not installed. `python3 scripts/test.py` installs it, or says how.")
    return program


@cache
def get_dovecot_version() -> str:
    return subprocess.check_output([find_dovecot(), "--version"], text=True).split()[0]


class Dovecot(DaemonServer):
    """`capabilities` replaces the advertised list. A hidden command still works, so inspect commands with a Proxy.

    `prefix` is the personal namespace, such as "INBOX.". `quota` is a per-user limit: "messages=5", or "storage=100"
    in kilobytes.
    """

    hidden_capabilities = (b"MOVE", b"MULTIAPPEND", b"LITERAL+", b"UIDPLUS")

    def __init__(
        self,
        capabilities: str | None = None,
        extra_config: str = "",
        prefix: str = "",
        *,
        junk: str | None = "Junk",
        junk_attribute: bool = True,
        quota: str | None = None,
    ) -> None:
        super().__init__()
        self.prefix = prefix
        self.junk_folder = f"{prefix}{junk}"
        self._capabilities = capabilities
        self._extra_config = extra_config
        self._junk = junk
        self._junk_attribute = junk_attribute
        self._quota = quota
        self._token_key = secrets.token_bytes(32)

    def create_token(self, user: str, lifetime: float = 3600, padding: int = 0) -> str:
        """Return an XOAUTH2 access token, which is already expired if `lifetime` is negative."""
        now = int(time.time())
        issued_at = min(now, now + int(lifetime)) - 60
        claims = {"sub": user, "iat": issued_at, "nbf": issued_at, "exp": now + int(lifetime)}
        token_id = {"jti": secrets.token_hex(8) + "x" * padding}
        return jwt.encode({"alg": "HS256"}, claims | token_id, jwk.OctKey.import_key(self._token_key))

    def get_maildir(self, user: str, folder: str = "INBOX") -> Path:
        root = self.directory / "home" / user.lower() / "Maildir"
        return root if folder == "INBOX" else root / f".{imap_utf7.encode(folder.removeprefix(self.prefix)).decode()}"

    def reset_uidvalidity(self, user: str, folder: str) -> None:
        while self._has_session(user):  # A process that is still closing the folder would rewrite its index.
            time.sleep(0.005)
        uid_list = self.get_maildir(user, folder) / "dovecot-uidlist"
        header, *lines = uid_list.read_text().splitlines()
        version, *fields = header.split()
        uidvalidity = next(int(field[1:]) for field in fields if field.startswith("V"))
        # Incrementing makes most old UIDs refer to a different message.
        entries = [f"{int(uid) + 1} {rest}" for uid, rest in (line.split(" ", 1) for line in lines)]
        uidnext = int(entries[-1].split()[0]) + 1 if entries else 1
        uid_list.write_text("\n".join([f"{version} V{uidvalidity + 1000} N{uidnext}", *entries, ""]))
        for index_file in uid_list.parent.glob("dovecot.index*"):
            index_file.unlink()

    def _has_session(self, user: str) -> bool:
        for command_line in Path("/proc").glob("[0-9]*/cmdline"):
            with contextlib.suppress(OSError):
                if f"imap [{user} ".encode() in command_line.read_bytes():
                    return True
        return False

    def _build_command(self) -> list[str]:
        (self.directory / "run" / "master.pid").unlink(missing_ok=True)
        return [find_dovecot(), "-F", "-c", str(self.directory / "dovecot.conf")]

    def _configure(self) -> None:
        key_directory = self.directory / "keys" / "default" / "HS256"
        key_directory.mkdir(parents=True)
        (key_directory / "default").write_bytes(base64.b64encode(self._token_key))
        is_legacy = get_dovecot_version().startswith("2.3.")
        version_config = self._build_config_2_3() if is_legacy else self._build_config_2_4()
        sections = [version_config, self._build_common_config(), self._extra_config, ""]
        (self.directory / "dovecot.conf").write_text("\n".join(sections), encoding="utf-8")

    def _build_common_config(self) -> str:
        special_use = "special_use = \\Junk" if self._junk_attribute else ""
        junk_config = f'mailbox "{self._junk}" {{\n auto = subscribe\n {special_use}\n }}' if self._junk else ""
        return f"""
            protocols = imap
            verbose_proctitle = yes
            listen = 127.0.0.1
            base_dir = {self.directory}/run
            state_dir = {self.directory}/state
            log_path = {self.directory}/log
            default_internal_user = {self._owner.pw_name}
            default_internal_group = {self._group}
            default_login_user = {self._owner.pw_name}
            default_vsz_limit = 2G
            auth_mechanisms = plain login xoauth2 oauthbearer
            auth_failure_delay = 0
            first_valid_uid = 1
            mail_max_userip_connections = 0
            mail_fsync = never
            mailbox_list_index = no
            {f"imap_capability = {self._capabilities}" if self._capabilities else ""}
            service imap-login {{
              chroot =
              inet_listener imaps {{
                port = {self.tls_port}
              }}
              inet_listener imap {{
                port = {self.starttls_port}
              }}
            }}
            # Disabling this socket keeps one test's wrong password from delaying the next test's login.
            service anvil {{
              chroot =
              unix_listener anvil-auth-penalty {{
                mode = 0
              }}
            }}
            namespace inbox {{
              inbox = yes
              prefix = {self.prefix}
              separator = .
              {junk_config}
            }}
        """

    def _build_config_2_3(self) -> str:
        (self.directory / "oauth2.conf").write_text(
            "introspection_mode = local\nusername_attribute = sub\n"
            f"local_validation_key_dict = fs:posix:prefix={self.directory}/keys/\n"
        )
        quota_config = f"""
            mail_plugins = quota
            plugin {{
              quota = maildir
              quota_rule = *:{self._quota}
              quota_grace = 0
            }}
        """
        return f"""
            ssl_cert = <{self.directory}/server.pem
            ssl_key = <{self.directory}/server.key
            mail_location = maildir:~/Maildir
            service imap-login {{
              service_count = 0
            }}
            passdb {{
              mechanisms = xoauth2 oauthbearer
              driver = oauth2
              args = {self.directory}/oauth2.conf
            }}
            passdb {{
              mechanisms = plain login
              username_filter = {self.unicode_user}*
              driver = static
              args = password={self.unicode_password} nodelay=yes
            }}
            passdb {{
              mechanisms = plain login
              username_filter = * !{self.unicode_user}*
              driver = static
              args = password={self.password} nodelay=yes
            }}
            userdb {{
              driver = static
              args = allow_all_users=yes uid={self._owner.pw_uid} gid={self._owner.pw_gid} home={self.directory}/home/%u
            }}
            {quota_config if self._quota else ""}
        """

    def _build_config_2_4(self) -> str:
        resource, _, limit = (self._quota or "").partition("=")
        quota_config = f"""
            mail_plugins = quota
            quota user {{
              driver = maildir
              {f"message_count = {limit}" if resource == "messages" else f"storage_size = {limit}k"}
              storage_grace = 0
            }}
        """
        return f"""
            dovecot_config_version = 2.4.0
            dovecot_storage_version = 2.4.0
            ssl_server_cert_file = {self.directory}/server.pem
            ssl_server_key_file = {self.directory}/server.key
            mail_driver = maildir
            mail_home = {self.directory}/home/%{{user}}
            mail_path = ~/Maildir
            mail_uid = {self._owner.pw_uid}
            mail_gid = {self._owner.pw_gid}
            service imap-login {{
              restart_request_count = unlimited
            }}
            oauth2 {{
              introspection_mode = local
              username_attribute = sub
              oauth2_local_validation {{
                dict fs {{
                  fs posix {{
                    prefix = {self.directory}/keys/
                  }}
                }}
              }}
            }}
            passdb unicode {{
              driver = static
              username_filter = {self.unicode_user}*
              static_password = {self.unicode_password}
              fields {{
                nodelay = yes
              }}
            }}
            passdb ascii {{
              driver = static
              username_filter = * !{self.unicode_user}*
              static_password = {self.password}
              fields {{
                nodelay = yes
              }}
            }}
            userdb static {{
              allow_all_users = yes
            }}
            {quota_config if self._quota else ""}
        """
