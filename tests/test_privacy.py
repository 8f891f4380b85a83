"""Passwords typed into a real browser and a real terminal reach no output."""

import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import pegasus
from clips import files_under, write_clip
from conftest import needs
from pegasus.actions.ocr import has_ocr
from pegasus_train.recorder import desktop, draw_recipe, make_recording
from pegasus_train.recorder.programs import Program
from test_logs import write_lines

pytestmark = pytest.mark.skipif(not has_ocr(), reason="needs the ocr extra")
FORM = """<body style="font: 16px sans-serif; margin: 40px">
<p>Name <input id=first autofocus></p><p>Password <input type=password></p>
<p>Password again <input type=password></p>"""


def assert_only_visible_text_is_kept(cli, tmp_path, visible, secrets):
    result = cli("dataset", tmp_path / "in", "-o", tmp_path / "out", "--json")
    assert result.exit_code == 0
    (store,) = (tmp_path / "out").glob("*.zarr")
    actions = [action for entry in pegasus.read_trajectory(store) for action in entry.actions]
    assert [action.text for action in actions if action.text] == visible
    assert any(action.masked for action in actions) and {action.key for action in actions} <= {None, "tab", "enter"}
    outputs = [result.stdout.encode(), result.stderr.encode(), *files_under(tmp_path / "out").values()]
    assert not any(secret.encode() in output for secret in secrets for output in outputs)


@needs("chromium")
def test_a_browser_field(cli, tmp_path):
    from playwright.sync_api import sync_playwright

    # The second password is the word on its own label, and its last keys come one at a time.
    keys = [*"maple river", "Tab", *"Zq7!vex93", "Tab", *"password", None, "o", None, "5"]
    frames, lines, time_s = [], [], 1.0
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
    ):
        page = browser.new_page(viewport={"width": 640, "height": 360})
        page.set_content(FORM)
        page.focus("#first")
        frames.append((0, np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))))
        for index, key in enumerate(keys):
            if key:
                page.keyboard.press(key)
                lines.append({"time_stamp": time_s - 0.02, "action": "press", "name": key})
                frames.append((time_s, np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))))
            time_s += 1.6 if key in (None, "Tab") or keys[index + 1 : index + 2] == ["Tab"] else 0.1 + index % 3 / 20
    held = [
        (tick / 20, [rgb for shown_s, rgb in frames if shown_s <= tick / 20][-1])
        for tick in range(round(20 * time_s) + 20)
    ]
    write_clip(tmp_path / "in/a.mp4", held)
    write_lines(tmp_path / "in/events.jsonl", lines)
    (tmp_path / "in/metadata.json").write_text(json.dumps({"video_start_timestamp": 0, "node": "private-host"}))
    (tmp_path / "in/task_name.json").write_text(json.dumps({"task_name": "Sign in with Zq7!vex93"}))
    assert_only_visible_text_is_kept(cli, tmp_path, ["maple river"], ["Zq7", "vex93", "password", "private-host"])


@needs("Xvfb", "xdotool", "openbox", "xterm")
def test_a_terminal_prompt(cli, tmp_path, monkeypatch):
    prompts = "read -p 'login: '; read -s -p 'Password: '; echo; read -p 'Welcome $ '; echo done; read -s; sleep 60"
    steps = "type maple; key Return; type kx4tulip9; key Return; type 'list reports'; key Return" + "; key Tab" * 9
    program = Program("test", ["xterm", "-fa", "DejaVu Sans Mono", "-fs", "11", "-e", "bash", "-c", prompts], [steps])
    monkeypatch.setattr(desktop, "load_programs", lambda: {"login": program})
    make_recording(tmp_path / "in", replace(draw_recipe("desktop", "test", "fast", 13, 0), application="login", fps=15))
    assert_only_visible_text_is_kept(cli, tmp_path, ["maple", "list reports"], ["kx4", "tulip"])
