"""A temporary Cyrus, from Debian's packages."""

import socketserver
import threading
import time

from tests.support.debian_packages import build_library_path, unpack_packages
from tests.support.mailbox import Mailbox
from tests.support.server import DaemonServer

_ADMIN = "admin"


class Cyrus(DaemonServer):
    """`prefix="INBOX."` selects Cyrus's classic namespace. Only password authentication is configured."""

    def __init__(self, extra_config: str = "", prefix: str = "", *, junk_attribute: bool = True) -> None:
        super().__init__()
        self.prefix = prefix
        self.junk_folder = prefix + "Junk"
        self._extra_config = extra_config
        self._junk_attribute = junk_attribute
        self._root = unpack_packages("cyrus", ["cyrus-imapd", "cyrus-common", "libsasl2-modules"])
        self._saslauthd: socketserver.UnixStreamServer | None = None

    def __exit__(self, *exception_info: object) -> None:
        if self._saslauthd:
            self._saslauthd.shutdown()
            self._saslauthd.server_close()
        super().__exit__(*exception_info)

    def reset_uidvalidity(self, user: str, folder: str) -> None:
        """Cyrus cannot change UIDs in place, so the folder is recreated and refilled."""
        with Mailbox(self, user) as mailbox, Mailbox(self, _ADMIN) as admin:
            rows = mailbox.fetch(folder, "BODY.PEEK[]", "FLAGS", "INTERNALDATE")
            uidvalidity = mailbox.client.select_folder(folder)[b"UIDVALIDITY"]
            mailbox.close()
            if folder == "INBOX":  # Its next UIDVALIDITY is the current time, which must differ.
                time.sleep(max(0.0, uidvalidity + 2 - time.time()))
            separator = "." if self.prefix else "/"
            path = ["user", user] if folder == "INBOX" else ["user", user, folder.removeprefix(self.prefix)]
            name = separator.join(path)
            admin.client.setacl(name, _ADMIN, "lrswipkxtecda")
            # Unlike DELETE, LOCALDELETE of the Inbox keeps the user's other folders.
            admin.client._imap.xatom("LOCALDELETE", admin.client._normalise_folder(name))
            admin.client.create_folder(name)
            next_uid = 1
            for uid, row in sorted(rows.items()):
                if next_uid == uid:
                    mailbox.expunge(folder, mailbox.deliver(b"Subject: gap\r\n\r\n", folder))
                flags = [flag for flag in row[b"FLAGS"] if flag != b"\\Recent"]
                next_uid = mailbox.deliver(row[b"BODY[]"], folder, flags, row[b"INTERNALDATE"]) + 1

    def _build_command(self) -> list[str]:
        files = {"-C": "imapd.conf", "-M": "cyrus.conf", "-p": "master.pid"}
        options = [argument for option, name in files.items() for argument in (option, str(self.directory / name))]
        return [str(self._root / "usr/lib/cyrus/bin/master"), "-D", *options]

    def _build_environment(self) -> dict[str, str]:
        plugin_directory = next(self._root.glob("usr/lib/*/sasl2"))
        return {
            "CYRUS_USER": self._owner.pw_name,
            "LD_LIBRARY_PATH": build_library_path(self._root),
            "SASL_PATH": str(plugin_directory),
        }

    def _configure(self) -> None:
        for name in ("config/db", "config/socket", "config/proc", "spool", "sieve"):
            (self.directory / name).mkdir(parents=True)
        (self.directory / "imapd.conf").write_text(self._build_config())
        programs, config = self._root / "usr/lib/cyrus/bin", f"-C {self.directory}/imapd.conf"
        (self.directory / "cyrus.conf").write_text(
            f'START {{\n recover cmd="{programs}/ctl_cyrusdb {config} -r"\n}}\n'
            f'SERVICES {{\n imaps cmd="{programs}/imapd {config} -s" listen="127.0.0.1:{self.tls_port}" proto="tcp4"\n'
            f' imap cmd="{programs}/imapd {config}" listen="127.0.0.1:{self.starttls_port}" proto="tcp4"\n}}\n'
        )
        self._start_saslauthd()

    def _build_config(self) -> str:
        settings = {
            "configdirectory": self.directory / "config",
            "defaultpartition": "default",
            "partition-default": self.directory / "spool",
            "sievedir": self.directory / "sieve",
            "idlesocket": self.directory / "config/socket/idle",
            "notifysocket": self.directory / "config/socket/notify",
            "tls_server_cert": self.directory / "server.pem",
            "tls_server_key": self.directory / "server.key",
            "servername": self.host,
            "admins": _ADMIN,
            "sasl_mech_list": "PLAIN",
            "sasl_pwcheck_method": "saslauthd",
            "sasl_saslauthd_path": self.directory / "passwords.socket",
            "failedloginpause": 0,
            "imapidlepoll": 1,
            "tcp_nodelay": "yes",
            "altnamespace": "no" if self.prefix else "yes",
            "unixhierarchysep": "no" if self.prefix else "yes",
            "autocreate_quota": 0,
            "autocreate_inbox_folders": "Junk",
            "autocreate_subscribe_folders": "Junk",
            **({"xlist-junk": "Junk"} if self._junk_attribute else {}),
        }
        return "".join(f"{name}: {value}\n" for name, value in settings.items()) + self._extra_config + "\n"

    def _start_saslauthd(self) -> None:
        """A fake saslauthd that accepts any username. Each field is preceded by its two-byte length."""
        get_password = self.get_password

        class Handler(socketserver.StreamRequestHandler):
            def handle(self) -> None:
                user, password, _service, _realm = (
                    self.rfile.read(int.from_bytes(self.rfile.read(2))) for _ in range(4)
                )
                self.wfile.write(b"\0\2OK" if password == get_password(user.decode()).encode() else b"\0\2NO")

        self._saslauthd = socketserver.UnixStreamServer(str(self.directory / "passwords.socket"), Handler)
        threading.Thread(target=self._saslauthd.serve_forever, args=[0.05], daemon=True).start()
