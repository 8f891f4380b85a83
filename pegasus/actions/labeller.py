"""Join one store to its log."""

import hashlib
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from pegasus.actions.alignment import MIN_CONFIDENCE, align
from pegasus.actions.labels import LABELS_VERSION, Header, count_entries, encode_labels, labels_path, read_header
from pegasus.actions.log import Action, ActionLog
from pegasus.actions.ocr import INSTALL_OCR, has_ocr
from pegasus.actions.placing import Entry, attach, on_frame_clock, on_video, only_confident
from pegasus.actions.predictions import predictions_path, read_predictions
from pegasus.actions.privacy import keep_seen_text, masked, without_secrets
from pegasus.actions.readers import LogFiles, files_in, find_log
from pegasus.actions.splits import split_keys
from pegasus.batch.jobs import Job
from pegasus.batch.sources import sha256_of
from pegasus.errors import LogError, UsageError
from pegasus.locations import local_file, write_whole
from pegasus.recording import Recording
from pegasus.store.format import SUFFIX
from pegasus.store.placing import claim

TextPolicy = Literal["seen", "none", "all"]


@dataclass(frozen=True)
class LabelOptions:
    text: TextPolicy | None = None  # by default "seen" if OCR is installed, and otherwise "none"
    offset_s: float | None = None  # with this, or `rate`, the fit is taken as given
    rate: float | None = None
    min_confidence: float = MIN_CONFIDENCE
    group_by: str | None = None  # a regular expression; videos whose paths give the same match stay in one split
    min_predicted: float = 0.9  # the least confidence of a predicted action that is taken


class Labeller:
    def __init__(self, options: LabelOptions) -> None:
        if options.text == "seen" and not has_ocr():
            raise UsageError(f"reading typed text from the screen needs OCR: {INSTALL_OCR}")
        if not (abs(options.offset_s or 0) < 1e12 and 0.1 <= (options.rate if options.rate is not None else 1) <= 10):
            raise UsageError(
                f"the offset must be a number and the rate 0.1 to 10, not {options.offset_s} and {options.rate}"
            )
        try:
            self._group_by = re.compile(options.group_by) if options.group_by else None
        except re.error as error:
            raise UsageError(f"{options.group_by!r} is not a regular expression: {error}") from error
        self.text: TextPolicy = options.text or ("seen" if has_ocr() else "none")
        self._options = options
        self._files_in = lru_cache(64)(files_in)

    def label(self, job: Job) -> Header:
        """Write the store's labels, unless they are up to date. A bad log leaves the recording out, with the cause."""
        recording, old = Recording(job.store), read_header(job.store)
        assert recording.record.source
        group = self._group(job)
        header = Header(
            pegasus_labels=LABELS_VERSION,
            status="unlabelled",
            split_keys=split_keys(recording.record.source.sha256, None, group),
            events_crc32=recording.record.arrays["steps"].crc32,
            inputs="",
        )
        with claim(job.store) as scratch:
            try:
                files = find_log(job.video, self._files_in)
                header.inputs = self._digest(files, job, header)
                if old and (old.inputs, old.events_crc32) == (header.inputs, header.events_crc32) and not old.cause:
                    return old
                entries = self._entries(job, recording, files, header, scratch)
            except LogError as error:
                header, entries = replace(header, status="left out", cause=str(error)), []
            if old and old.split_keys[-1] == header.split_keys[-1] and not group:
                # Correcting a log must not move its recording to another split.
                header.split_keys = [*dict.fromkeys([*old.split_keys[:-1], *header.split_keys])]
            header.counts = count_entries(entries)
            _write(labels_path(job.store), header, entries, scratch)
        return header

    def _group(self, job: Job) -> str | None:
        match = self._group_by.search(job.name.removesuffix(SUFFIX)) if self._group_by else None
        return match[match.lastindex or 0] if match else None

    def _digest(self, files: LogFiles | None, job: Job, header: Header) -> str:
        paths = (files.log, files.description, files.task) if files else (predictions_path(job.store),)
        contents = [sha256_of(path) for path in paths if path and path.exists()]
        return hashlib.sha256(repr((contents, self._options, self.text, header.split_keys)).encode()).hexdigest()[:16]

    def _entries(
        self, job: Job, recording: Recording, files: LogFiles | None, header: Header, scratch: Path
    ) -> list[Entry]:
        """Also fills in the header."""
        log, options = files.read(recording.size, scratch) if files else _predicted_log(recording), self._options
        if log is None:
            return attach([], recording.events, None)
        header.predicted = not files or any(action.confidence is not None for action in log.actions)
        assert recording.record.source
        header.split_keys = split_keys(recording.record.source.sha256, log, self._group(job) or log.group)
        given = options.offset_s is not None or options.rate is not None
        fixed = (options.offset_s or 0.0, options.rate or 1.0) if given or log.frame_times_s is not None else None
        if header.predicted:  # such a log was made from the video, on its clock
            given, fixed = True, (0.0, 1.0)
        log = on_frame_clock(log)
        fit = align(log, recording.events, recording.size, recording.duration_s, fixed)
        header.recorder, header.log_origin_s = log.recorder, log.origin_s
        header.offset_s, header.rate, header.confidence = (
            round(fit.offset_s, 4),
            round(fit.rate, 6),
            round(fit.confidence, 4),
        )
        if fit.confidence < options.min_confidence and log.actions and files and not given:
            raise LogError(
                f"{files.log}: it fits {job.video.name} too weakly (confidence {fit.confidence:.2f}), and may be "
                "another recording's. If it is right, give its offset with --offset-s"
            )
        actions = self._censored([on_video(action, fit) for action in log.actions], job, recording, scratch)
        header.status, header.task = "labelled", without_secrets(log.task, log.actions, actions)
        entries = attach(actions, recording.events, (fit.video_s(log.span_s[0]), fit.video_s(log.span_s[1])))
        return only_confident(entries, options.min_predicted) if header.predicted else entries

    def _censored(self, actions: list[Action], job: Job, recording: Recording, scratch: Path) -> list[Action]:
        if self.text == "seen" and any(action.type == "type" for action in actions):
            return keep_seen_text(actions, recording.events, local_file(job.video, scratch))
        return actions if self.text == "all" else list(map(masked, actions))


def _predicted_log(recording: Recording) -> ActionLog | None:
    """What `pegasus label` left beside the store."""
    saved = read_predictions(recording.path, recording.record)
    return saved and ActionLog("predicted", saved[1], (0.0, recording.duration_s), screen=recording.size)


def _write(path: Path, header: Header, entries: list[Entry], scratch: Path) -> None:
    # A cause names the log by its path, which belongs in the run's report and not in a dataset that is passed on.
    data = encode_labels(replace(header, cause=header.cause and header.cause.partition(": ")[2]), entries)
    write_whole(path, data, scratch)
