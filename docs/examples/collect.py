"""Print one line for each run of the sweep, including those that left no result."""

import json
from pathlib import Path


def outcome(index, setting):
    try:
        frequency = float(setting)
        result = json.loads(Path(f"runs/{index}/result.json").read_text())
    except (ValueError, FileNotFoundError):
        return "no result"
    if result["frequency"] != frequency:  # frequencies.txt was edited after this run
        return f"no result (the saved one is for {result['frequency']})"
    return f"amplitude {result['amplitude']:.2f}"


for index, setting in enumerate(Path("frequencies.txt").read_text().split()):
    print(f"{index}: frequency {setting}, {outcome(index, setting)}")
