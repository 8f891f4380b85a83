"""The local model and the endpoint, through narration."""

import json
import threading
import time
import traceback
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import pytest
import skimage.data

import pegasus
from clips import write_clip
from videos import film

pytest.importorskip("transformers")
KEY = "sk-secret-0123456789"


@pytest.fixture(scope="module")
def slides(tmp_path_factory):
    photos = [cv2.resize(photo, (320, 192)) for photo in (skimage.data.rocket(), skimage.data.chelsea())]
    return write_clip(tmp_path_factory.mktemp("slides") / "a.mp4", film(lambda time_s: photos[time_s >= 1], 2, 5))


def test_a_local_model_narrates_an_event(slides, small_vlm):
    event, narration = pegasus.Watch(slides, vlm=small_vlm, settings=pegasus.Settings(domain="natural"))
    assert (narration.start_s, narration.events) == (event.start_s, 1) and "cat" in narration.text.lower()
    assert small_vlm.generate(["Say <image> and <end_of_utterance>."], 2)


def test_a_real_server_narrates_an_event(cli, slides, real_endpoint):
    result = cli("watch", slides, "--narrate", *real_endpoint, "--json")
    assert result.exit_code == 0 and "cat" in json.loads(result.stdout.splitlines()[-1])["text"].lower()


@pytest.fixture
def scripted(monkeypatch):
    """A server that gives the listed statuses in turn. Its errors repeat the key, as some do."""
    statuses, requests = [], []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(
                (self.path, self.headers["Authorization"], self.rfile.read(int(self.headers["Content-Length"])))
            )
            status = statuses.pop(0)
            time.sleep(0.5 * (status == "slow"))
            reply = {"choices": [{"message": {"content": "fine"}}]} if status == 200 else {"error": f"bad {KEY}"}
            self.send_response(status if isinstance(status, int) else 200)
            for name, value in (
                ("Content-Type", "application/json"),
                ("Retry-After-Ms", "1"),
                ("Location", "/elsewhere"),
            ):
                self.send_header(name, value)
            self.end_headers()
            with suppress(BrokenPipeError):  # the client does not wait for a slow reply
                self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *arguments):
            pass

    monkeypatch.setenv("PEGASUS_API_KEY", KEY)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1", statuses, requests
        server.shutdown()


def test_rate_limits_and_server_errors_are_retried(scripted):
    url, statuses, requests = scripted
    statuses += [429, 503, 200]
    assert pegasus.open_vlm("any", url).generate(["hello", skimage.data.chelsea()], 5) == "fine"
    assert [key for _, key, _ in requests] == [f"Bearer {KEY}"] * 3 and b"data:image/jpeg" in requests[0][2]


@pytest.mark.parametrize(
    ("replies", "cause"),
    [
        ([429] * 4, "rate-limited"),
        ([401], "PEGASUS_API_KEY"),
        ([307], "307"),
        (["junk"], "not a chat"),
        (["slow"] * 4, "in time"),
    ],
)
def test_a_failure_is_bounded_and_clear_and_keeps_the_key_secret(scripted, replies, cause):
    from pegasus.vlm.endpoint import EndpointVlm

    url, statuses, requests = scripted
    statuses += replies
    with pytest.raises(pegasus.EndpointError, match=cause) as raised:
        EndpointVlm(url, "any", timeout_s=0.1 if "slow" in replies else 30).generate(["hello"], 5)
    assert KEY not in "".join(traceback.format_exception(raised.value))
    assert [path for path, _, _ in requests] == ["/v1/chat/completions"] * len(replies)


def test_an_outage_costs_narration_but_no_event(cli, slides, scripted):
    url, statuses, _ = scripted
    statuses += [400]
    result = cli("watch", slides, "--narrate", "--endpoint", url, "--vlm", "any", "--json")
    assert result.exit_code == 1 and "400" in result.stderr and json.loads(result.stdout)["start_s"] == 1
