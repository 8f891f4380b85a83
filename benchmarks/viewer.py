"""How large a page of `pegasus view` is, and how soon Chromium shows its pictures: python benchmarks/viewer.py PAGE"""

import shutil
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright


def main(file: str) -> None:
    print(f"{Path(file).stat().st_size / 1e6:.1f} MB")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began_s = time.perf_counter()
        page.goto(Path(file).absolute().as_uri())
        page.wait_for_selector("body[data-shown='0']")
        print(f"open: {time.perf_counter() - began_s:.2f} s")
        began_s = time.perf_counter()
        page.keyboard.press("End")
        page.wait_for_selector("body:not([data-shown='0'])")
        print(f"jump to the last event: {time.perf_counter() - began_s:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
