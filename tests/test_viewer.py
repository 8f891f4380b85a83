"""The pages of `pegasus view`, in headless Chromium."""

import base64
import json
import shutil

import cv2
import numpy as np
import pytest

import pegasus
from clips import screens, write_clip
from conftest import SAMPLES, needs
from pegasus.video import Picture
from pegasus.viewer.album import Album

HOSTILE = "<img src=x onerror=window.ran=1><script>window.ran=1<&>'\"{{7*7}}"
in_browser = needs("chromium")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def opened(browser):
    """Opens a page, and fails the test on a script's error or on any request."""
    problems = []

    def open_page(path, fragment="", **options):
        page = browser.new_page(**options)
        page.on("pageerror", problems.append)
        page.on("request", lambda request: request.url.startswith((path.as_uri(), "data:")) or problems.append(request))
        page.goto(path.as_uri() + fragment)
        return page

    yield open_page
    assert not problems


def shown(page, index):
    page.wait_for_selector(f"body[data-shown='{index}']")


def pixels_of(page, canvas):
    png = base64.b64decode(page.evaluate(f"$('{canvas}').toDataURL()").partition(",")[2])
    return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR_RGB)


@in_browser
@pytest.mark.parametrize(("width", "scheme"), [(1400, "light"), (380, "dark")])
def test_the_keyboard_steps_through_true_pictures(opened, cli, recording, tmp_path, width, scheme):
    assert cli("view", recording.path, "-o", tmp_path / "a.html").exit_code == 0
    page = opened(tmp_path / "a.html", viewport={"width": width, "height": 900}, color_scheme=scheme)
    last = len(recording.events) - 1
    for key, index in (
        ("b", 0),
        ("c", 0),
        ("End", last),
        ("ArrowLeft", last - 1),
        ("Home", 0),
        ("ArrowRight", 1),
        ("PageDown", min(11, last)),
    ):
        page.keyboard.press(key)
        shown(page, index)
    assert f"Event {index + 1} of {last + 1}" in page.inner_text("#title")
    event = recording.events[index]
    for canvas, time_s in (("before", event.before_s), ("after", event.after_s)):
        drawn = pixels_of(page, canvas)
        assert (
            cv2.PSNR(drawn, cv2.resize(recording.reconstruct(time_s), drawn.shape[1::-1], interpolation=cv2.INTER_AREA))
            > 28
        )
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@in_browser
def test_a_link_and_the_timeline_lead_to_an_event(opened, recording, tmp_path):
    pegasus.view(recording, tmp_path / "a.html", pictures=False)
    page = opened(tmp_path / "a.html", f"#t={recording.events[4].start_s}")
    shown(page, 4)
    assert pixels_of(page, "detail").std() > 0
    x = page.locator("#whole").bounding_box()["width"] * recording.events[2].start_s / recording.duration_s
    page.click("#whole", position={"x": x, "y": 10})
    shown(page, 2)


@in_browser
def test_a_corrected_prediction_is_saved_as_a_log_that_dataset_reads(opened, recording, tmp_path):
    (tmp_path / "in").mkdir()
    shutil.copy(SAMPLES / recording.path.stem, tmp_path / "in/a.mp4")
    store = shutil.copytree(recording.path, tmp_path / "out/a.mp4.zarr")
    pegasus.label_many(store, store.parent, read_text=False)
    pegasus.view(store, tmp_path / "a.html")
    page = opened(tmp_path / "a.html")
    page.select_option(".action select", "right_click")
    page.click("#before", position={"x": page.locator("#before").bounding_box()["width"] / 2, "y": 5})
    page.click("#next")
    page.select_option(".action select", "type")
    page.fill(".action [name=text]", HOSTILE)
    with page.expect_download() as download:
        page.keyboard.press("Enter")
        page.click("#save")
    download.value.save_as(tmp_path / "in/a.actions.jsonl")
    options = pegasus.LabelOptions(text="all", min_predicted=1)
    pegasus.build_dataset(tmp_path / "in", store.parent, options=options, settings=pegasus.Settings(pixels=True))
    first, second = [entry.actions[0] for entry in pegasus.read_trajectory(store) if entry.actions][:2]
    assert (first.type, second.text) == ("right_click", HOSTILE) and first.x == pytest.approx(0.5, abs=0.01)


@in_browser
def test_names_and_typed_text_stay_text(opened, tmp_path):
    video = write_clip(tmp_path / "in" / f"{HOSTILE}.mp4")
    video.with_suffix(".jsonl").write_text(json.dumps({"t": 0.95, "type": "type", "text": f"</script>{HOSTILE}"}))
    (tmp_path / "in" / f"{HOSTILE}!.mp4").write_bytes(b"broken")
    pegasus.build_dataset(tmp_path / "in", tmp_path / "out", options=pegasus.LabelOptions(text="all", offset_s=0))
    pegasus.view(tmp_path / "out" / f"{video.name}.zarr", tmp_path / "one.html")
    pegasus.view(tmp_path / "out", tmp_path / "all.html")
    one, overview = opened(tmp_path / "one.html"), opened(tmp_path / "all.html")
    assert one.inner_text("h1") == video.name and f"</script>{HOSTILE}" in one.inner_text("#actions")
    assert video.name in overview.inner_text("#rows") and f"{HOSTILE}!.mp4" in overview.inner_text("#failures")
    assert not one.evaluate("window.ran") and not overview.evaluate("window.ran")


@in_browser
def test_a_recording_with_no_events_shows_itself_in_a_notebook(opened, tmp_path):
    still = pegasus.encode(write_clip(tmp_path / "a.mp4", screens(changes_s=())), tmp_path / "a.zarr")
    (tmp_path / "notebook.html").write_text(still._repr_html_(), "utf-8")
    frame = opened(tmp_path / "notebook.html").frame_locator("iframe")
    assert "Nothing changed" in frame.locator("body[data-shown] #title").inner_text()


def test_a_video_that_moved_is_asked_for(cli, tmp_path):
    store = pegasus.encode(write_clip(tmp_path / "a.mp4"), tmp_path / "a.zarr").path
    moved = (tmp_path / "a.mp4").rename(tmp_path / "b.mp4")
    assert "--video" in cli("view", store, "-o", tmp_path / "a.html").stderr and not (tmp_path / "a.html").exists()
    assert cli("view", store, "-o", tmp_path / "a.html", "--video", moved).exit_code == 0
    assert cli("view", store, "-o", moved).exit_code == 2


def test_pictures_keep_to_their_budget():
    rng, album = np.random.default_rng(0), Album(60, 200_000)
    for _ in range(60):
        album.add(Picture.of(cv2.resize(rng.integers(0, 256, (90, 160, 3), np.uint8), (640, 360))))
    assert 100_000 < len(json.dumps(album.chapters)) < 220_000
