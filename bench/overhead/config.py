"""Rewrites a project's configuration so that the service does just what a bare loop can do too."""

import json
import tomllib
from pathlib import Path
from typing import Any

from bench.report import BenchError, Json
from bench.upstream import BRANCH


def read(path: Path) -> Json:
    try:
        config = tomllib.loads(path.read_text())
    except ValueError as error:
        raise BenchError(f"{path} is not TOML: {error}") from error
    if not {"name", "repo"} <= config.get("project", {}).keys() or not config.get("targets"):
        raise BenchError(f"{path} needs a [project] with `name` and `repo`, and a [targets.NAME]")
    if "build" not in config and not config.get("tests"):
        raise BenchError(f"{path} has nothing to time; give it a [build] or [[tests]] step")
    if any({"repo", "branch"} & port.keys() for port in config.get("ports", {}).values()):
        raise BenchError(f"{path} has a port on a fork, whose commits are not those of the range; take it out")
    return config


def for_timing(config: Json, upstream: Path) -> str:
    project = {key: value for key, value in config["project"].items() if key not in ("start", "baseline")}
    changed = {key: value for key, value in config.items() if key not in ("webhooks", "push_hook")} | {
        "project": project | {"repo": str(upstream), "branch": BRANCH, "poll": "24h"},
        "targets": {
            name: target | {"env": target.get("env", {}) | {"CCACHE_DISABLE": "1"}}
            for name, target in config["targets"].items()
        },
        "variants": {
            name: {key: value for key, value in variant.items() if key != "rotate"}
            for name, variant in config.get("variants", {}).items()
        },
        "lists": [],
        "drafts": {"enabled": False},
        "probes": {"enabled": False},
    }
    return "".join(f"{_toml(key)} = {_toml(value)}\n" for key, value in changed.items())


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_toml(key)} = {_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
