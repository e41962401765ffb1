"""Runs the recipes of docs/guides/state.md."""

import re
import shlex
from pathlib import Path

import pytest

from support.brokers import wait_for
from support.programs import cli

DOCS = Path(__file__).parents[3] / "docs"
RECIPES = (
    (DOCS / "guides/state.md")
    .read_text()
    .partition("\n## Recipes\n")[2]
    .partition("\n## ")[0]
    .split("\n### ")[1:]
)


assert len(RECIPES) == 3


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: recipe.partition("\n")[0])
def test_each_command_prints_what_is_shown(serve, tmp_path, recipe):
    config, session = re.search(r"```toml\n(.*?)```.*?```console\n(.*?)```", recipe, re.DOTALL).groups()
    broker = serve(config=config)

    def output_of(command):
        if command[0] == "cat":
            return (file := tmp_path / command[1]).exists() and file.read_text()
        done = cli(*command[1:], "--broker", broker.address, cwd=DOCS / "samples")
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    for step in session.replace("\\\n", "").split("$ ")[1:]:
        command, _, shown = step.partition("\n")
        wait_for(lambda command=command, shown=shown: output_of(shlex.split(command)) == shown)
