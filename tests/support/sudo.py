"""The real sudo, or sudo-rs, with accounts and rules that only one test can see."""
import os
import shlex
import shutil

import pytest

from support.tools import need, need_root

ALICE, BOB = 61001, 61002  # both may run anything through sudo; Bob has to give his password
PASSWORD = "open-sesame"
PASSWORD_HASH = "$5$profkeep$4KDOmf87w02.YmDiTVzgNVP3uLV/XdsR7.1RUENv6lB"
PRIMARY_GROUP, GROUPS = 61003, [61004, 61005]  # of their processes, and not of their accounts
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
BIN = "/run/bin"  # holds `sudo` and `profkeep`

# `make test-sudo-rs` puts sudo-rs on PATH, where it is not installed.
every_sudo = pytest.mark.parametrize(
    "sudo", ["sudo"] + ["sudo-rs"] * bool(shutil.which("sudo-rs")), indirect=True)

SETUP = f"""
    mount -t tmpfs -o mode=755 tmpfs /run
    mkdir /run/etc /run/work {BIN}
    mount -t overlay -o lowerdir=/etc,upperdir=/run/etc,workdir=/run/work overlay /etc
    [ ! -d /var/lib/sudo ] || mount -t tmpfs -o mode=700 tmpfs /var/lib/sudo
    install -m 4755 "$1" {BIN}/sudo
    ln -s "$2" {BIN}/profkeep
    echo alice:x:{ALICE}:{ALICE}::/home/alice:/bin/sh >> /etc/passwd
    echo bob:x:{BOB}:{BOB}::/home/bob:/bin/sh >> /etc/passwd
    printf '%s\\n' alice:x:{ALICE}: bob:x:{BOB}: >> /etc/group
    printf '%s\\n' 'alice:*:20000::::::' 'bob:{PASSWORD_HASH}:20000::::::' >> /etc/shadow
    echo "127.0.0.1 localhost $(uname -n)" > /run/hosts
    mount --bind /run/hosts /etc/hosts
    rm -f /etc/sudoers /etc/sudoers-rs
    printf '%s\\n' 'Defaults secure_path="{BIN}:{SYSTEM_PATH}"' 'Defaults use_pty' \\
        'root ALL=(ALL:ALL) ALL' 'alice ALL=(ALL:ALL) NOPASSWD: ALL' 'bob ALL=(ALL:ALL) ALL' \\
        > /etc/sudoers
    chmod 440 /etc/sudoers
    shift 2
    exec "$@"
"""


class Sudo:
    def __init__(self, name, profkeep):
        need_root()
        self.name, self.program, self.profkeep = name, need(name), profkeep

    def shell(self, script, *words, user=ALICE):
        """The words that run a script as that user, with nothing in the environment but PATH."""
        return [need("unshare"), "--mount", "sh", "-ec", SETUP, "sh", self.program, self.profkeep,
                "setpriv", f"--reuid={user}", f"--regid={PRIMARY_GROUP if user else 0}",
                f"--groups={','.join(map(str, GROUPS))}",
                "env", "-i", f"PATH={BIN}:{SYSTEM_PATH}", "bash", "-c", script, "bash", *words]


def on_terminal(words):
    """The words that run those on a terminal of their own, where sudo starts its monitor."""
    return [need("script"), "-qec", "exec " + shlex.join(map(str, words)), os.devnull]
