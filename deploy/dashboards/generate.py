"""Writes the dashboards as JSON: python deploy/dashboards/generate.py deploy/chart/dashboards."""

import argparse
import json
from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

import budgets
import capacity
import decisions
import pipeline


def main() -> None:
    """Writes one file for each dashboard."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder
    for module in [capacity, budgets, decisions, pipeline]:
        dashboard = json.loads(JSONEncoder().encode(module.build()))
        for link in dashboard["links"]:
            # The SDK always sets it, which folds the links away in a menu.
            del link["placement"]
        text = json.dumps(dashboard, sort_keys=True, indent=2)
        (folder / f"{module.__name__}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
