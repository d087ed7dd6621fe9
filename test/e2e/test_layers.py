"""The build refuses an include against the order of the layers, or of the planner's stages."""

import shutil
import subprocess
from pathlib import Path

import pytest

from lab import PROJECT


@pytest.mark.parametrize(
    ("source", "header", "rule"),
    [
        ("plan/decide", "plan/quota/fit.h", None),
        ("plan/quota", "plan/decide/claims.h", "PLAN_STAGES"),
        ("capacity", "plan/decide/claims.h", None),
        ("control", "plan/plan.h", None),
        ("control", "plan/assess.h", "PLAN_STAGES"),
        ("fleet", "plan/plan.h", "USES_"),
        ("plan/quota", "base/json.h", "BANNED_"),
    ],
)
def test_a_file_may_include_only_what_comes_before_it(
    tmp_path: Path, source: str, header: str, rule: str | None
) -> None:
    for path in ("Makefile", "deploy/package.mk", "test/layers"):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        shutil.copy(PROJECT / path, tmp_path / path)
    shutil.copytree(PROJECT / "lib", tmp_path / "lib", ignore=shutil.ignore_patterns("*.c"))
    (tmp_path / "charts").symlink_to(PROJECT / "charts")
    (tmp_path / "lib" / source / "new.c").write_text(f'#include "{header}"\n')

    command = ["make", "BUILD=out", f"out/release/lib/{source}/new.o"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert (result.returncode == 0) == (rule is None), result.stderr
    assert rule is None or f"see {rule} in the Makefile" in result.stderr
