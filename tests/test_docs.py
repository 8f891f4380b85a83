"""The manual's examples run, and the package works outside its checkout."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pegasus
from clips import write_clip
from conftest import SAMPLES
from pegasus.settings import read_settings

ROOT = SAMPLES.parent


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_python_examples(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "data_samples").symlink_to(SAMPLES)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(page, "python")), {})
    assert "256" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "said"),
    [("ask", "Box("), ("idm", "click"), ("natural", "Box("), ("viewing", "desktop-geany"), ("pruning", "26 of 64")],
)
def test_examples_of_the_other_pages(page, said, tmp_path, monkeypatch, capsys):
    (tmp_path / "data_samples").symlink_to(SAMPLES)
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks(f"docs/{page}.md", "python")), {})
    assert said in capsys.readouterr().out


def test_the_readmes_commands(cli, tmp_path, monkeypatch):
    for name, seed in (("videos/a.mp4", 0), ("demo.mp4", 1)):
        write_clip(tmp_path / name, seed=seed)
    monkeypatch.chdir(tmp_path)
    commands = re.findall(
        r"^    pegasus (?!watch|ask)(.*?) *(?:#.*)?$", (ROOT / "README.md").read_text("utf-8"), re.MULTILINE
    )
    assert len(commands) > 4 and [cli(*shlex.split(command)).exit_code for command in commands] == [0] * len(commands)


def test_the_settings_shown_are_the_defaults(tmp_path):
    (tmp_path / "shown.toml").write_text(blocks("docs/encoding.md", "toml")[0] + blocks("docs/natural.md", "toml")[0])
    assert read_settings(tmp_path / "shown.toml") == pegasus.Settings()


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_a_built_wheel_encodes_a_video(tmp_path):
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation", "--target", site, ROOT],
        check=True,
    )
    assert {entry.name for entry in site.iterdir() if "." not in entry.name} == {
        "bin",
        "pegasus",
        "pegasus_cli",
        "pegasus_train",
    }
    program = "import pegasus; from pegasus_cli.main import main; print(pegasus.__file__); main()"
    arguments = [sys.executable, "-c", program, "encode", write_clip(tmp_path / "a.mp4"), "-o", "out"]
    result = subprocess.run(
        arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)}, capture_output=True, text=True, check=True
    )
    assert Path(result.stdout.splitlines()[0]).is_relative_to(site)
    assert len(pegasus.load(tmp_path / "out/a.mp4.zarr").events) == 2
