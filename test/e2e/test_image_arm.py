"""The image for two architectures, and its Arm programs under qemu-user.

The kernel is not taught to run them: each is started through qemu by name.
"""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from contract import wait_for_outcome
from release import PROGRAMS, VERSION, carry_out_a_recall, made_once, make_from_built, only, output

from lab import Lab, Object, debian

pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not shutil.which("apt-get"), reason="it is built from Debian's packages"),
]

MACHINES = {"amd64": "Advanced Micro Devices X86-64", "arm64": "AArch64"}


@pytest.fixture
def roots(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """Has the files of each architecture, in a folder of its name."""

    def fill(folder: Path) -> None:
        def path(descriptor: Object) -> Path:
            return folder / "blobs" / str(descriptor["digest"]).replace(":", "/")

        def blob(descriptor: Object) -> Object:
            assert descriptor["digest"] == "sha256:" + output("sha256sum", path(descriptor))[:64]
            assert descriptor["size"] == path(descriptor).stat().st_size
            return dict(json.loads(path(descriptor).read_text()))

        make_from_built("image", "ARCHS=amd64 arm64", f"DIST={folder}")
        output("tar", "-xf", only(folder, "*-linux-amd64-arm64.oci.tar"), "-C", folder)
        (named,) = json.loads((folder / "index.json").read_text())["manifests"]
        assert named["annotations"] == {"org.opencontainers.image.ref.name": VERSION}
        assert named["mediaType"] == blob(named)["mediaType"]
        for each in blob(named)["manifests"]:
            arch, (layer,) = each["platform"]["architecture"], blob(each)["layers"]
            assert blob(blob(each)["config"])["architecture"] == arch
            (folder / arch).mkdir()
            output("tar", "-xf", path(layer), "-C", folder / arch)

    return made_once(tmp_path_factory, "images", fill)


def binaries(root: Path) -> list[Path]:
    files = (path for path in root.rglob("*") if path.is_file())
    return [path for path in files if path.read_bytes().startswith(b"\x7fELF")]


def test_each_architecture_has_the_same_parts_and_only_its_own_code(roots: Path) -> None:
    def parts(arch: str) -> set[str]:
        headers = output("readelf", "--file-header", *binaries(roots / arch))
        assert set(re.findall(r"Machine: +(.+)", headers)) == {MACHINES[arch]}
        listed = [*binaries(roots / arch), *(roots / arch).glob("var/lib/dpkg/status.d/*")]
        return {path.name for path in listed if not path.name.startswith("ld-linux")}

    assert parts("arm64") == parts("amd64") >= {*PROGRAMS, "criu", "libc6", "ca-certificates"}


def test_the_arm_code_loads_with_pages_of_64_kib_as_on_grace(roots: Path) -> None:
    headers = output("readelf", "--wide", "--program-headers", *binaries(roots / "arm64"))
    assert set(re.findall(r"(?m)^ +LOAD .* (\w+)$", headers)) == {"0x10000"}


def write_script(path: Path, *command: str | Path) -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
    path.chmod(0o755)


def test_the_arm_programs_carry_out_a_recall(
    roots: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    """The job gets the agent that the image installs, as after `inject`, through its launcher."""
    qemu = debian.unpacked("trixie", "qemu-user") / "usr/bin/qemu-aarch64"
    programs = tmp_path / "programs"
    root, installed = programs / "root", programs / "reclaim"
    shutil.copytree(roots / "arm64", root)
    for name in PROGRAMS:
        write_script(programs / name, qemu, "-L", root, root / "usr/local/bin" / name)
        assert output(programs / name, "--version") == f"{name} {VERSION}\n"

    output(programs / "reclaim-agent", "install", installed)
    loader = (installed / "lib/loader").rename(installed / "lib/loader.arm")
    write_script(installed / "lib/loader", qemu, loader)
    write_script(programs / "reclaim-agent", qemu, installed / "reclaim-agent")

    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    monkeypatch.setenv("RECLAIMD_BIN_DIR", str(programs))
    with Lab.start() as lab:
        print(f"logs: {lab.folder}")
        loan = carry_out_a_recall(lab)
        for pid in (*lab.reclaimd.pids().values(), loan.history("start")[-1].pid):
            assert Path(f"/proc/{pid}/exe").stat().st_ino == qemu.stat().st_ino
        assert wait_for_outcome(loan, "Resumed")["checkpoint"]["proof"] == "Manifest"
