"""Every Python of a job under `save: auto` runs this as it starts, since it is on PYTHONPATH.

It imports nothing of a framework. It waits for the job to import a Trainer, and hooks that.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any

ADAPTERS = {
    "transformers.trainer": "reclaim_hook.huggingface",
    "lightning.pytorch.trainer.trainer": "reclaim_hook.lightning",
    "pytorch_lightning.trainer.trainer": "reclaim_hook.lightning",
}


def attach(module: ModuleType) -> None:
    try:
        import_module(ADAPTERS[module.__name__]).attach(module)
    except Exception as error:
        from reclaim_hook import agent

        agent.excuse(f"cannot hook this version of {module.__name__}: {error!r}")


class Watcher:
    """Leaves the finding and loading to the others, and attaches once the module has run."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in ADAPTERS:
            return None
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (
            each.find_spec(name, path, target) for each in others if hasattr(each, "find_spec")
        )
        spec = next(filter(None, specs), None)
        loader: Any = spec and spec.loader
        if not hasattr(loader, "exec_module"):
            return spec
        execute = loader.exec_module

        def execute_and_attach(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:  # an archive has one loader for all its modules
                attach(module)

        loader.exec_module = execute_and_attach
        return spec


def run_the_hidden_one() -> None:
    """Python runs only the first sitecustomize on its path, and Debian has one, as may the job."""
    here = os.path.dirname(os.path.realpath(__file__))
    places = [os.path.realpath(each) for each in sys.path]
    spec = PathFinder.find_spec(__name__, [each for each in places if each != here])
    if spec and spec.loader:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


sys.meta_path.insert(0, Watcher())
run_the_hidden_one()
