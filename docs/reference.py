"""Write commands.md from the tools' own help. A test fails when it is stale."""

from importlib import import_module
from pathlib import Path

import typer

TOOLS = "train normal scan score roc calibrate show crop".split()
TOOLS += "pyramid cluster prune rank select synth info".split()
PAGE = Path(__file__).with_name("commands.md")


def render() -> str:
    parts = ["# Command reference\n\nGenerated from each tool's `--help` by `make reference`.\n"]
    for name in TOOLS:
        parser = import_module(f"texkit_tools.{name}").main.parser()
        context = typer.Context(
            parser, info_name=f"tk-{name}", terminal_width=100, **parser.context_settings
        )
        parts.append(f"## tk-{name}\n\n```text\n{parser.get_help(context)}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
