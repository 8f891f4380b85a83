"""Each recorder's log gives the same actions, however it was saved."""

import csv
import io
import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.writer import Writer

import pegasus
from pegasus.actions.keys import key_name
from pegasus.actions.log import Action
from pegasus.actions.readers import find_log

SIZE = (800, 600)
# What a person did: (time, kind, details), with pynput's key names and wheel signs.
RAW = [
    *[(1.0, "click", 100, 200, "left", True), (1.1, "click", 101, 200, "left", False)],
    *[
        (time_s, "click", 300, 50, "left", pressed)
        for time_s, pressed in ((2, True), (2.05, False), (2.15, True), (2.2, False))
    ],
    *[(3.0, "click", 10, 20, "right", True), (3.1, "click", 10, 20, "right", False)],
    *[(4.0, "click", 10, 20, "left", True), (4.8, "click", 200, 220, "left", False)],
    *[(5.0 + notch / 10, "scroll", 400, 300, 0, -1) for notch in range(3)],
    *[
        (6.0, "press", "shift"),
        (6.1, "press", "H"),
        (6.15, "release", "shift"),
        (6.2, "press", "u"),
        (6.3, "press", "backspace"),
    ],
    *[(6.4, "press", "i"), (6.5, "press", "space"), (6.6, "press", "2"), (6.7, "press", "enter")],
    *[(8.0, "press", "ctrl_l"), (8.1, "press", "s"), (8.2, "release", "ctrl_l")],
]
EXPECTED = [
    Action("click", 1, 1.1, 100, 200),
    Action("double_click", 2, 2.2, 300, 50),
    Action("right_click", 3, 3.1, 10, 20),
    Action("drag", 4, 4.8, 10, 20, 200, 220),
    Action("scroll", 5, 5.2, 400, 300, dy=3),
    Action("type", 6.1, 6.6, text="Hi 2"),
    Action("key", 6.7, 6.7, key="enter"),
    Action("key", 8.1, 8.1, key="s", modifiers=("ctrl",)),
]
FIELDS = {
    "click": ("x", "y", "button", "pressed"),
    "scroll": ("x", "y", "dx", "dy"),
    "press": ("name",),
    "release": ("name",),
}


def read(folder, video="a.mp4"):
    return find_log(folder / video).read(SIZE, folder)


def assert_actions(actions, expected=EXPECTED, times=True):
    def plain(action):
        values = {name: getattr(action, name) for name in action.__struct_fields__ if times or not name.endswith("_s")}
        return {name: round(value, 3) if isinstance(value, float) else value for name, value in values.items()}

    assert list(map(plain, actions)) == list(map(plain, expected))


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def ducktrack_lines(raw, origin_s):
    return [
        {"time_stamp": origin_s + time_s, "action": kind, **dict(zip(FIELDS[kind], rest, strict=True))}
        for time_s, kind, *rest in raw
    ]


def test_ducktrack_with_a_pause(tmp_path):
    lines = ducktrack_lines([each for each in RAW if each[0] < 5], 900) + ducktrack_lines(
        [each for each in RAW if each[0] >= 5], 960
    )
    lines += [{"time_stamp": 904.9, "action": "pause"}, {"time_stamp": 964.9, "action": "resume"}]
    write_lines(tmp_path / "events.jsonl", lines)
    metadata = {
        "screen_width": 400,
        "screen_height": 300,
        "obs_record_state_timings": {"OBS_WEBSOCKET_OUTPUT_STARTED": [900]},
    }
    (tmp_path / "metadata.json").write_text(json.dumps(metadata))
    log = read(tmp_path)
    assert_actions(log.actions)
    assert (log.recorder, log.screen) == ("ducktrack", (400, 300))


def test_owa_in_a_window(tmp_path):
    codes = {"shift": 160, "ctrl_l": 162, "backspace": 8, "space": 32, "enter": 13}
    messages = [(0, "screen", {"source_shape": SIZE, "media_ref": {"uri": "a.mkv", "pts_ns": 0}})]
    messages += [(0, "window", {"rect": [0, 0, 50, 50]}), (0.5, "window", {"rect": [994, 500, 1806, 1106]})]
    for time_s, kind, *rest in RAW:
        values = dict(zip(FIELDS[kind], rest, strict=True), event_type=kind)
        if "name" in values:
            messages.append(
                (time_s, "keyboard", {"event_type": kind, "vk": codes.get(rest[0]) or ord(rest[0].upper())})
            )
        else:
            messages.append((time_s, "mouse", values | {"x": values["x"] + 1000, "y": values["y"] + 500}))
    with (tmp_path / "a.mcap").open("wb") as file:
        writer = Writer(file)
        writer.start("owa")
        channels = {
            topic: writer.register_channel(topic, "json", 0) for topic in ("screen", "window", "mouse", "keyboard")
        }
        for time_s, topic, values in messages:
            writer.add_message(channels[topic], 10**18 + round(time_s * 1e9), json.dumps(values).encode(), 0)
        writer.finish()
    assert_actions(read(tmp_path, "a.mkv").actions)
    (tmp_path / "a.mcap").write_bytes((tmp_path / "a.mcap").read_bytes()[:300])
    with pytest.raises(pegasus.LogError, match=r"a\.mcap: not a whole OWA log"):
        read(tmp_path, "a.mkv")


def test_openadapt_on_a_retina_screen(tmp_path):
    columns = {
        "click": "mouse_x, mouse_y, mouse_button_name, mouse_pressed",
        "scroll": "mouse_x, mouse_y, mouse_dx, mouse_dy",
    }
    with closing(sqlite3.connect(tmp_path / "recording.db")) as database, database:
        database.execute(
            "CREATE TABLE recording AS "
            "SELECT 40 timestamp, 50 video_start_time, 2 pixel_ratio, 'Save it' task_description"
        )
        database.execute(
            "CREATE TABLE action_event "
            f"(timestamp, name, {columns['click']}, mouse_dx, mouse_dy, key_name, key_char, disabled)"
        )
        database.execute(
            "INSERT INTO action_event (timestamp, name, key_char, disabled) VALUES (57.5, 'press', 'x', 1)"
        )
        for time_s, kind, *rest in RAW:
            names = columns.get(kind) or ("key_char" if len(rest[0]) == 1 else "key_name")
            database.execute(
                f"INSERT INTO action_event (timestamp, name, {names}) VALUES (?, ?{', ?' * len(rest)})",
                [50 + time_s, kind, *rest],
            )
    log = read(tmp_path)
    assert_actions(log.actions)
    assert (log.screen, log.task) == ((400, 300), "Save it")


def test_videocua(tmp_path):
    steps = [
        ("CLICK", {"x": 100, "y": 200, "text": "Left", "numClicks": 1}),
        ("CLICK", {"x": 300, "y": 50, "text": "Left", "numClicks": 2}),
        ("CLICK", {"x": 10, "y": 20, "text": "Right"}),
        *[
            ("MOUSE_DOWN", None),
            ("DRAG_TO", {"x": 200, "y": 220}),
            ("MOUSE_UP", None),
            ("MOVE_TO", {"x": 400, "y": 300}),
        ],
        *[("SCROLL", {"scrollY": 3}), ("TYPING", {"text": "Hi 2"}), ("PRESS", {"key": "Enter"})],
        *[("HOTKEY", {"keys": "Ctrl + S"}), ("TERMINATE_SUCCESS", None)],
    ]
    entries = [
        {"action_type": kind, "timestamp": index, "action_params": values} for index, (kind, values) in enumerate(steps)
    ]
    (tmp_path / "video").mkdir()
    (tmp_path / "action_log.json").write_text(json.dumps({"task_instruction": "Save it", "action_log": entries}))
    log = read(tmp_path, "video/video.mp4")
    assert_actions(log.actions, times=False)
    assert log.task == "Save it"


PLAIN = [
    {"t": 1.25, "t_end": 1.5, "type": "click", "x": 1200, "y": 200},
    {"t": 2.5, "type": "double_click", "x": 3, "y": 4},
    {"t": 61.5, "t_end": 62.5, "type": "type", "text": 'é; "a", 1\n'},
    {"t": 70.5, "type": "key", "key": "ctrl+Next"},
]
FROM_PLAIN = [
    Action("click", 1.25, 1.5, 1200, 200),
    Action("double_click", 2.5, 2.5, 3, 4),
    Action("type", 61.5, 61.5 + 8 / 9, text='é; "a", 1'),
    Action("key", 62.5, 62.5, key="enter"),
    Action("key", 70.5, 70.5, key="pagedown", modifiers=("ctrl",)),
]


@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    number=st.sampled_from(
        [str, "{:,.2f}".format, lambda value: str(value).replace(".", ","), lambda value: f" {value} "]
    ),
    title=st.sampled_from([[], [["Session 3"], []]]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    columns=st.permutations(["t", "t_end", "type", "x", "y", "text", "key", "note"]),
    backwards=st.booleans(),
)
def test_a_table_reads_the_same_however_it_was_saved(
    tmp_path_factory, separator, encoding, newline, case, number, title, quoting, columns, backwards
):
    def cell(name, value):
        return number(value) if isinstance(value, int | float) else case(value) if name in ("type", "key") else value

    text, folder = io.StringIO(), tmp_path_factory.mktemp("log")
    rows = [[cell(name, row.get(name, "")) for name in columns] for row in PLAIN[:: -1 if backwards else 1]]
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    writer.writerows([*title, map(case, columns), *rows[:2], [""] * 8, *rows[2:], []])
    (folder / case("a.actions.csv")).write_bytes(text.getvalue().encode(encoding))
    assert_actions(read(folder).actions, FROM_PLAIN)


def test_json_lines_from_windows(tmp_path):
    (tmp_path / "a.actions.jsonl").write_bytes(
        "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in PLAIN).encode("utf-16")
    )
    assert_actions(read(tmp_path).actions, FROM_PLAIN)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.actions.jsonl", '{"t": 1, "type": "move"}\n\n{"t": 2, "type": "type", "text": "hunter2', "line 3"),
        ("a.actions.jsonl", '{"t": 1, "type": "hunter2"}', "line 1: type must be"),
        ("a.actions.jsonl", '{"t": NaN, "type": "move"}', "line 1"),
        ("a.actions.jsonl", "[" * 100_000, "line 1"),
        ("a.actions.jsonl", "", "no rows"),
        ("a.csv", "title\nt,type,x,y\n1,click,2,3\nhunter2,click,2,3", "line 4: t is not a number"),
        ("a.csv", "t,type,x,y\n1,click,2", "line 2: a click needs y"),
        ("a.csv", "t,type\n1,5,move", "line 2: it has more cells"),
        ("a.csv", "t;type\n1,5;move\n2.5;move", "line 3: t has a decimal point"),
        ("a.csv", "when,what\n1,click", "no header"),
        ("events.jsonl", '{"time_stamp": 1, "action": "click"}', "line 1: a click needs x and y"),
        ("recording.db", "hunter2" * 100, "not an OpenAdapt recording"),
    ],
)
def test_a_bad_row_is_named_and_never_quoted(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(pegasus.LogError, match=f"{name}.*{message}") as caught:
        read(tmp_path)
    assert "hunter2" not in str(caught.value)


def test_keys_have_one_name():
    spellings = {
        "enter": ["Return", "Key.enter", "KP_Enter", "\r"],
        "ctrl": ["Control_L", "ctrl_r", "ControlLeft"],
        "meta": ["cmd", "Super_L", "win"],
        "pagedown": ["Next", "page_down", "PageDown"],
        "left": ["Left", "ArrowLeft"],
        "c": ["\x03", "KeyC"],
        "\N{REPLACEMENT CHARACTER}": [None, "$Unknown (65)$"],
    }
    assert {name: {key_name(each) for each in others} for name, others in spellings.items()} == {
        name: {name} for name in spellings
    }


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    st.lists(
        st.tuples(
            st.floats(0, 30),
            st.sampled_from(["press", "release"]),
            st.sampled_from([*"aZ9@é", "shift", "alt_gr", "tab", "caps_lock", None]),
        ),
        min_size=1,
    )
)
def test_a_character_is_always_text_and_never_a_key(tmp_path_factory, raw):
    folder = tmp_path_factory.mktemp("log")
    write_lines(folder / "events.jsonl", ducktrack_lines(raw, 0))
    actions = read(folder).actions
    assert {action.key for action in actions} <= {None, "tab"}
    assert sum(len(action.text or "") for action in actions) == sum(
        kind == "press" and len(name or "?") == 1 for _, kind, name in raw
    )
