"""Small Helm charts, written on the spot."""

import yaml


def write_chart(folder, templates, crds=()):
    for name, objects in (("templates", templates), ("crds", crds)):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for old in (folder / name).iterdir():
            old.unlink()
        for index, obj in enumerate(objects):
            (folder / name / f"{index}.yaml").write_text(yaml.safe_dump(obj))
    (folder / "Chart.yaml").write_text(yaml.safe_dump({"apiVersion": "v2", "name": "app", "version": "1.0.0"}))
    return folder
