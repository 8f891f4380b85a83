"""Join recordings of one size into a long one, with its log (needs ffmpeg): python benchmarks/join.py DIR OUT.mp4"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import NamedTemporaryFile

TIMES = ("t", "t_end", "t_first_change", "t_last_change")

if __name__ == "__main__":
    folder, out = map(Path, sys.argv[1:])
    videos, rows, start_s = sorted(folder.resolve().glob("*.mp4")), [], 0.0
    out.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile("w") as playlist:
        for video in videos:
            for row in map(json.loads, video.with_suffix(".actions.jsonl").read_text().splitlines()):
                rows.append(row | {name: round(row[name] + start_s, 3) for name in TIMES if row[name]} | {"bursts": []})
            duration_s = json.loads(video.with_suffix(".meta.json").read_text())["duration_s"]
            quoted = str(video).replace("'", r"'\''")
            print(f"file '{quoted}'\nduration {duration_s}", file=playlist, flush=True)
            start_s += duration_s
        subprocess.run(
            ["ffmpeg", "-v", "error", "-f", "concat", "-safe", "0", "-i", playlist.name, "-c", "copy", out], check=True
        )
    out.with_suffix(".actions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
