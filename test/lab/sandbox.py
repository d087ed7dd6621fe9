"""Runs one command as PID 1 of new PID and mount namespaces, and exits with its status.

`process.py` starts this file as a script, with the request on standard input. The command sees the
host's files read-only, less /tmp and /run, plus the mounts asked for. Those are made in a root of
its own, so the host needs no mount points and is not changed. When the command exits, the kernel
kills whatever else is in the namespace; when the caller dies, it kills the command.

The report pipe gets a line with the command's pid on the host, then the error if it cannot start.
"""

import ctypes
import json
import os
import select
import signal
import sys

CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWPID = 0x20000, 0x10000000, 0x20000000
MS_NOSUID_NODEV_NOEXEC, MS_BIND, MS_REC = 0xE, 0x1000, 0x4000
MS_UNBINDABLE, MS_PRIVATE = 0x20000, 0x40000
SYS_MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_RDONLY = 442, -100, 0x8000, 1
PR_SET_PDEATHSIG, PR_CAPBSET_DROP = 1, 24
START_FAILED = 128

libc = ctypes.CDLL(None, use_errno=True)


def check(result: int, action: str) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), f"{action}: {os.strerror(ctypes.get_errno())}")


def mount(source: str, target: str, filesystem: str, flags: int) -> None:
    arguments = (os.fsencode(text) for text in (source, target, filesystem))
    check(libc.mount(*arguments, ctypes.c_ulong(flags), None), f"mounting {source} on {target}")


def make_read_only(target: str, flags: int = 0) -> None:
    attributes = (ctypes.c_uint64 * 4)(MOUNT_ATTR_RDONLY)
    size = ctypes.c_size_t(ctypes.sizeof(attributes))
    result = libc.syscall(SYS_MOUNT_SETATTR, AT_FDCWD, os.fsencode(target), flags, attributes, size)
    check(result, f"making {target} read-only, which takes Linux 5.12")


def bind(source: str, target: str) -> None:
    if os.path.isdir(source):
        os.makedirs(target, exist_ok=True)
    elif not os.path.exists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.mknod(target)
    mount(source, target, "", MS_BIND | MS_REC)


def mirror(folder: str, root: str, targets: set[str]) -> None:
    """Shows a host folder under the new root, leaving room for mounts at the targets."""
    os.makedirs(root + folder, exist_ok=True)
    for entry in os.scandir(folder):
        if entry.path in targets:
            continue
        if entry.is_symlink():
            os.symlink(os.readlink(entry.path), root + entry.path)
        elif entry.is_dir() and any(target.startswith(entry.path + "/") for target in targets):
            mirror(entry.path, root, targets)
        else:
            bind(entry.path, root + entry.path)
            if not (entry.path + "/").startswith("/dev/"):
                make_read_only(root + entry.path, AT_RECURSIVE)


def enter_root(root: str, mounts: list[tuple[str, str, bool]], read_only: bool) -> None:
    by_target = {os.path.realpath(target): (source, locked) for source, target, locked in mounts}
    mount("none", "/", "", MS_PRIVATE | MS_REC)
    mount("tmpfs", root, "tmpfs", 0)
    mount("none", root, "", MS_UNBINDABLE)  # or binding a folder above it would copy it
    own = ["/proc", "/run", "/tmp"]
    mirror("/", root, {*own, *by_target})
    for folder in own:
        os.mkdir(root + folder)
    mount("proc", root + "/proc", "proc", MS_NOSUID_NODEV_NOEXEC)
    for target, (source, _) in sorted(by_target.items()):
        bind(source, root + target)
    for target, (_, locked) in by_target.items():
        if locked:
            make_read_only(root + target)
    if read_only:
        make_read_only(root)
    os.chroot(root)


def confine(capabilities: list[int]) -> None:
    """As a runtime does. Root gets at exec what is left in the bounding set."""
    bind("/proc/sys", "/proc/sys")
    make_read_only("/proc/sys")
    with open("/proc/sys/kernel/cap_last_cap") as last:
        for number in set(range(int(last.read()) + 1)) - set(capabilities):
            check(libc.prctl(PR_CAPBSET_DROP, ctypes.c_ulong(number)), "dropping a capability")


def unshare() -> None:
    if libc.unshare(CLONE_NEWNS | CLONE_NEWPID) == 0:
        return
    uid, gid = os.geteuid(), os.getegid()
    check(
        libc.unshare(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID),
        "making a user namespace (allow them, or run the lab as root)",
    )
    maps = {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}
    for name, text in maps.items():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)


def die_with(parent_pidfd: int) -> None:
    check(libc.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)), "prctl")
    if select.select([parent_pidfd], [], [], 0)[0]:
        os._exit(START_FAILED)


def main() -> int:
    request = json.load(sys.stdin)
    report: int = request["report"]
    os.set_inheritable(report, False)
    try:
        unshare()
        die_with(os.pidfd_open(request["parent"]))
        myself = os.pidfd_open(os.getpid())
        if child := os.fork():
            os.close(report)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            return status if status >= 0 else 128 - status
        die_with(myself)
        os.write(report, os.readlink(b"/proc/self"))
        enter_root(request["root"], request["mounts"], request["read_only"])
        if request["capabilities"] is not None:
            confine(request["capabilities"])
        os.chdir(request["cwd"])
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for ignored in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT, signal.SIGQUIT):
            signal.signal(ignored, signal.SIG_DFL)
        os.execvpe(request["command"][0], request["command"], request["env"])
    except OSError as error:
        os.write(report, f"\nexec: {request['command'][0]}: {error}".encode())
        return START_FAILED


if __name__ == "__main__":
    os._exit(main())
