"""bundle.py KUBECTL FOLDER: prints, as one JSON list, what the lab installs of an operator.

`setup` runs this once on the manifests in the operator's Go module, since they are megabytes of
YAML that every lab would otherwise parse as it starts.
"""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

FILES = (
    "crd/bases/*.yaml",
    "crds/*_*.yaml",
    "rbac/role.yaml",
    "rbac/manager_secrets_role.yaml",
    "manager/controller_manager_config.yaml",
)


def without_descriptions(value: Any) -> Any:
    """They are most of a CRD, and the API server would copy them into each OpenAPI document."""
    if isinstance(value, list):
        return [without_descriptions(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: without_descriptions(item)
        for key, item in value.items()
        if not (key == "description" and isinstance(item, str))
    }


def main(kubectl: str, folder: Path) -> None:
    texts = [file.read_text() for pattern in FILES for file in sorted(folder.glob(pattern))]
    # It is the kustomization that gives the webhooks their selectors.
    texts.append(subprocess.check_output([kubectl, "kustomize", folder / "webhook"], text=True))
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    objects = [obj for text in texts for obj in yaml.load_all(text, loader) if obj]
    json.dump(without_descriptions(objects), sys.stdout)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
