"""PID 1 of a lab's namespaces: `holder.py USR`.

It brings loopback up, puts that folder in place of /usr for them alone, and lives until its
standard input ends. Then the kernel ends every other process of the lab.
"""

import fcntl
import signal
import socket
import struct
import subprocess
import sys

SIOCSIFFLAGS, SIOCSIFADDR, IFF_UP = 0x8914, 0x8916, 1

if __name__ == "__main__":
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        # Slurm resolves no name on a host whose only address is 127.0.0.1.
        alias = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton("127.0.0.2"))
        fcntl.ioctl(any_socket, SIOCSIFADDR, alias)
    socket.sethostname("localhost")
    # With the machine's cgroups and systemd's sockets out of sight, no slurmd can change them.
    for hidden in ("/sys/fs/cgroup", "/run"):
        subprocess.run(["mount", "--no-mtab", "-t", "tmpfs", "none", hidden], check=True)
    subprocess.run(["mount", "--no-mtab", "--bind", "-o", "ro", sys.argv[1], "/usr"], check=True)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    print("ready", flush=True)
    sys.stdin.read()
