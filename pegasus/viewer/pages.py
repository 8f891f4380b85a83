"""Fill the page templates. Whatever comes from a user's files goes in as JSON or escaped text."""

import html
from typing import Any

from jinja2 import Environment, PackageLoader

from pegasus.errors import UsageError, VideoError
from pegasus.locations import Where, locate
from pegasus.pictures import Pictures
from pegasus.recording import Recording
from pegasus.store.index import is_store
from pegasus.viewer.album import Album
from pegasus.viewer.contents import folder_contents, recording_contents

PICTURES_BYTES = 32_000_000
NOTEBOOK_PICTURES_BYTES, NOTEBOOK_EVENTS = 4_000_000, 100


def view(source: Where | Recording, out: Where, *, video: Where | None = None, pictures: bool = True) -> None:
    """Write a store's page, or a folder's overview. `video` is where the store's video has moved to."""
    file, place = locate(out), source.path if isinstance(source, Recording) else locate(source)
    if file.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{file}: the page's name must end in .html")
    if is_store(place):
        recording = Recording(place)
        shown = Pictures(recording, locate(video) if video else None) if pictures else None
        page = _recording_page(recording, shown, len(recording.events), PICTURES_BYTES)
    else:
        page = _render("folder.html", data=folder_contents(place))
    file.write_bytes(page.encode(errors="replace"))


def notebook_html(recording: Recording) -> str:
    """Only the first events get pictures, so that a long recording shows at once."""
    try:
        pictures = Pictures(recording)
    except VideoError:
        pictures = None
    page = html.escape(_recording_page(recording, pictures, NOTEBOOK_EVENTS, NOTEBOOK_PICTURES_BYTES))
    style = "width: 100%; height: 760px; border: 0"
    return f'<iframe srcdoc="{page}" sandbox="allow-scripts allow-downloads" style="{style}"></iframe>'


def _recording_page(recording: Recording, pictures: Pictures | None, events: int, budget_bytes: int) -> str:
    spans_s = [(event.before_s, event.after_s) for event in recording.events[:events]] if pictures else []
    times_s = {0.0, *(time_s for span_s in spans_s for time_s in span_s)}
    album = Album(len(times_s), budget_bytes)
    places = {time_s: album.add(picture) for time_s, picture in pictures.at(times_s)} if pictures else {}
    shown = {"opening": places.get(0.0), "pictures": [[places[time_s] for time_s in span_s] for span_s in spans_s]}
    return _render("recording.html", data=recording_contents(recording) | shown, chapters=album.chapters)


def _render(template: str, **values: Any) -> str:
    environment = Environment(loader=PackageLoader("pegasus.viewer", "assets"), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(values)
