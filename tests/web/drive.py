"""Drives headless Chromium for `cargo xtask web-test` and `cargo xtask platform webgpu`.

usage: drive.py <chromium> <site> example
       drive.py <chromium> <site> tests [filter]... [--skip filter]...
       drive.py <chromium> <site> shaders <directory>
"""

import argparse
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

FLAGS = ["--enable-unsafe-webgpu", "--use-webgpu-adapter=swiftshader", "--disable-gpu-watchdog"]
PATIENCE_SECONDS = 300


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def browse(chromium, url):
    """A page in a browser of its own, for the calling thread."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        page = browser.new_page(viewport={"width": 720, "height": 800})
        page.goto(url)
        yield page


def call(page, function, *arguments):
    """Calls a function of `runner.js`."""
    script = f"async (all) => (await import('/runner.js')).{function}(...all)"
    return page.evaluate(script, list(arguments))


def example(page, site):
    """Uses each control of the example, and compares the GPU's picture with the plain loop's."""

    def picture(device):
        expect(page.locator("output")).to_contain_text(f"ms on {device}", timeout=60_000)
        return page.evaluate("document.querySelector('canvas').toDataURL()")

    page.on("pageerror", lambda error: print(error, file=sys.stderr))
    page.goto(page.url + "example/")
    whole = picture("WebGPU")
    page.locator("canvas").click(position={"x": 290, "y": 290})
    zoomed = picture("WebGPU")
    page.get_by_label("Iterations").fill("400")
    finer = picture("WebGPU")
    page.screenshot(path=site / "example.png", full_page=True)
    page.get_by_label("Use the GPU").uncheck()
    assert picture("cpu") == finer, "the GPU's picture is not the host's"
    assert len({whole, zoomed, finer}) == 3, "a control changes nothing"
    print(f"the example draws what its plain loop draws: {site / 'example.png'}")
    return True


def tests(page, new_page, arguments):
    """Reports as libtest does, with the progress on stderr."""
    parser = argparse.ArgumentParser()
    parser.add_argument("filters", nargs="*")
    parser.add_argument("--skip", action="append", default=[])
    options = parser.parse_intermixed_args(arguments)
    names = [
        name
        for name in sorted(call(page, "tests"))
        if any(part in name for part in options.filters or [""])
        and not any(part in name for part in options.skip)
    ]
    left, failures = iter(names), {}

    def work(_):
        with new_page() as own:
            call(own, "tests")
            for name in left:
                start = time.monotonic()
                failure = call(own, "run", name, PATIENCE_SECONDS)
                if failure is not None:
                    failures[name] = failure
                verdict = "FAILED" if name in failures else "ok"
                sys.stderr.write(f"test {name} ... {verdict} ({time.monotonic() - start:.1f} s)\n")

    # A browser compiles one shader at a time, and that is most of the work.
    browsers = min(os.cpu_count(), 4)
    with ThreadPoolExecutor(browsers) as pool:
        list(pool.map(work, range(browsers)))
    for name, failure in sorted(failures.items()):
        print(f"\n---- {name} ----\n{failure}")
    print(f"test result: {len(names) - len(failures)} passed; {len(failures)} failed")
    return names and not failures


def shaders(page, directory):
    """Puts each WGSL file through Tint, which unlike naga checks that barriers are uniform."""
    paths, failed = sorted(Path(directory).glob("*.wgsl")), 0
    for path in paths:
        errors = call(page, "compile", path.read_text())
        failed += bool(errors)
        for error in errors:
            print(f"{path}:{error}", file=sys.stderr)
    print(f"chromium: {len(paths) - failed} of {len(paths)} shaders pass")
    return paths and not failed


def main(chromium, site, command, *arguments):
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=site))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    new_page = partial(browse, chromium, f"http://127.0.0.1:{server.server_port}/")
    with new_page() as page:
        if command == "example":
            return example(page, Path(site))
        if command == "tests":
            return tests(page, new_page, arguments)
        return shaders(page, *arguments)


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
