"""Ray beside the local pool, on this machine's cores: python benchmarks/ray_overhead.py RECORDINGS

Start-up is taken out of each by also timing one tiny clip, and subtracting.
"""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import scenes
from timing import PEGASUS, timed

import pegasus


def main(recordings: str) -> None:
    os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # loopback only
    from ray.cluster_utils import Cluster

    with TemporaryDirectory() as folder:
        scratch = Path(folder)
        tiny = scenes.write(scratch / "tiny.mp4", scenes.desktop, (320, 180), 10, 0.5)

        def work_s(name: str, *options: str) -> float:
            start_up = timed(PEGASUS, "encode", tiny, "-o", scratch / f"{name}-tiny", *options)
            whole = timed(PEGASUS, "encode", recordings, "-o", scratch / name, *options)
            print(f"{name}: {whole.wall_s:.1f} s, of which start-up {start_up.wall_s:.1f} s")
            return whole.wall_s - start_up.wall_s

        local_s = work_s("local")
        cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False})
        try:
            print(f"overhead after start-up: {work_s('ray', '--ray', cluster.address) / local_s - 1:+.0%}")
        finally:
            cluster.shutdown()
        for store in scratch.glob("local/**/*.zarr"):
            twin = scratch / "ray" / store.relative_to(scratch / "local")
            np.testing.assert_allclose(*(pegasus.load(each).sequence().tokens for each in (store, twin)), atol=1e-3)


if __name__ == "__main__":
    main(*sys.argv[1:])
