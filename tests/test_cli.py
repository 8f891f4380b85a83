"""The command as a whole process: what it imports, and what is left when it is stopped."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pegasus
from clips import assert_same_tokens, screens, write_clip
from conftest import SAMPLES
from pegasus.settings import read_settings
from pegasus.tokens.model import default_model

PEGASUS = Path(sys.executable).with_name("pegasus")
KILLS = int(os.environ.get("PEGASUS_TEST_KILLS", 3))


def imported_by(program):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    result = subprocess.run([sys.executable, "-c", report + program], capture_output=True, text=True, check=True)
    return set(result.stdout.splitlines()[-1].split())


def command(*arguments):
    return f"from pegasus_cli.main import main; main({[str(each) for each in arguments]})"


def test_the_process_ends_with_its_status_and_says_nothing_more(tmp_path):
    def run(*arguments):
        return subprocess.run([PEGASUS, *arguments], capture_output=True, text=True)

    encoded = run("encode", write_clip(tmp_path / "a.mp4"), "-o", tmp_path / "out")
    assert encoded.returncode == 0 and len((encoded.stdout + encoded.stderr).splitlines()) == 1
    assert json.loads(run("info", tmp_path / "out", "--each").stdout)["path"] == "a.mp4.zarr"
    assert [run(*arguments).returncode for arguments in (["detect", tmp_path / "no.mp4"], ["--no"])] == [1, 2]


def test_light_jobs_import_nothing_heavy(samples_out, recording, tmp_path):
    assert not {"torch", "numpy", "av"} & imported_by(command("--help"))
    for program in (
        command("detect", write_clip(tmp_path / "a.mp4")),
        command("info", samples_out),
        command("encode", SAMPLES, "-o", samples_out, "--pixels"),
        f"import pegasus; pegasus.load({str(recording.path)!r}).sequence().position_encoding",
    ):
        assert "torch" not in imported_by(program)


def test_info_tells_of_a_store_and_a_folder(samples_out, recording, cli):
    store, folder = (json.loads(cli("info", path, "--json").stdout) for path in (recording.path, samples_out))
    assert (store["duration_s"], store["events"], store["tokens_full"]) == (
        15,
        len(recording.events),
        len(recording.sequence()),
    )
    assert (folder["recordings"], folder["duration_s"], folder["model"]) == (3, 45, ["timm/ViT-B-16-SigLIP"])
    assert "compression_full" in cli("info", recording.path).stdout and cli("verify", samples_out).exit_code == 0


@pytest.mark.parametrize("name", ["info", "verify"])
def test_a_missing_store_is_one_line(name, cli, tmp_path):
    result = cli(name, tmp_path / "absent.zarr")
    assert result.exit_code == 1 and "absent.zarr: no such store" in result.stderr


def test_offline_the_error_says_what_to_do_and_a_folder_works(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    arguments = [PEGASUS, "encode", write_clip(tmp_path / "a.mp4"), "-o", tmp_path / "out"]
    result = subprocess.run(arguments, env=offline, capture_output=True, text=True)
    assert result.returncode == 1 and len(result.stderr.splitlines()) == 1 and "--model" in result.stderr
    subprocess.run([*arguments, "--model", default_model().files.weights.parent], env=offline, check=True)
    assert len(pegasus.load(tmp_path / "out/a.mp4.zarr").events) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pixel = true", "unknown setting pixel"),
        ("[tokens]\ncell_px = 'big'", "cell_px"),
        ("[tokens]\nmax_cells = 0", "max_cells"),
        ("= 1", "line 1"),
    ],
)
def test_a_bad_settings_file_is_named(text, message, cli, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    result = cli("encode", SAMPLES, "-o", tmp_path / "out", "--settings", tmp_path / "mine.toml")
    assert result.exit_code == 2 and "mine.toml" in result.stderr and message in result.stderr


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    st.lists(
        st.sampled_from(
            [
                "[tokens]",
                "[detector]",
                "cell_px = 96",
                "reuse = 1",
                "pixels = true",
                "merge_s = nan",
                "tokens = 3",
                "region_px = []",
                "# é",
                "",
            ]
        )
        | st.text(max_size=9)
    ),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_settings_file_is_read_or_refused_plainly(tmp_path_factory, lines, newline):
    def read(text, encoding):
        file = tmp_path_factory.getbasetemp() / "any.toml"
        file.write_bytes(text.encode(encoding))
        try:
            return read_settings(file)
        except pegasus.UsageError:
            return None

    assert read(newline.join(lines), "utf-8-sig") == read("\n".join(lines), "utf-8")


@pytest.fixture(scope="module")
def many_clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for seed in range(4 * KILLS):
        write_clip(folder / "in" / f"{seed % 3}/{seed}.mp4", screens(seed, changes_s=(1, 2.4, 4, 5.4), seconds=7))
    pegasus.encode_many(folder / "in", folder / "plain")
    return folder


def start_and_wait_for_a_new_store(folder, out):
    done = len(list(out.glob("*/*.zarr")))
    process = subprocess.Popen(
        [PEGASUS, "encode", folder, "-o", out, "--cores", "1"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits ignoring it
    )
    while len(list(out.glob("*/*.zarr"))) == done and process.poll() is None:
        time.sleep(0.01)
    return process


def test_killed_runs_end_in_the_same_tokens_and_leave_nothing(many_clips):
    rng, out, plain = random.Random(0), many_clips / "killed", many_clips / "plain"
    for _ in range(KILLS):
        process = start_and_wait_for_a_new_store(many_clips / "in", out)
        time.sleep(rng.random() / 5)
        process.kill()
        process.communicate()  # which returns only when the scanning processes have gone too
        assert process.returncode == -signal.SIGKILL
    assert not pegasus.encode_many(many_clips / "in", out).problems
    listings = [
        {path.relative_to(folder) for path in folder.rglob("*") if path.suffix != ".parquet"} for folder in (out, plain)
    ]
    assert listings[0] == listings[1]
    for store in plain.glob("*/*.zarr"):
        assert_same_tokens(pegasus.load(out / store.relative_to(plain)).sequence(), pegasus.load(store).sequence())


def test_ctrl_c_keeps_what_was_finished(many_clips):
    out = many_clips / "stopped"
    process = start_and_wait_for_a_new_store(many_clips / "in", out)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1] and process.returncode == 1
    assert not list(out.glob("*/.*")) and 0 < len(list(out.glob("*/*.zarr"))) < 4 * KILLS
    for store in out.glob("*/*.zarr"):
        pegasus.load(store).verify()
