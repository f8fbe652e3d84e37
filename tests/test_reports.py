import os
import shutil
import subprocess
import xml.etree.ElementTree as ElementTree

import pandas as pd
import pytest
from conftest import cli

HOSTILE = "<img src=x onerror=alert(1)>$\\frac&_"
LABEL = "=<script>alert(2)<|script>$x^$"


@pytest.fixture(scope="module")
def pages(manifest, run, ride, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    rows = pd.read_csv(manifest)
    rows["file"] = [shutil.copy(manifest.parent / name, folder / f"<b onclick=x>{name}") for name in rows["file"]]
    rows.loc[::9, "emotion"] = "neutral"
    rows.replace({"synthetic_01": HOSTILE, "anger": LABEL}).to_csv(folder / "m.csv", index=False)
    (folder / "any.toml").write_text('[[layers]]\nname = "gender"\nbranches = ["female", "male"]')
    cli("fit", folder / "m.csv", "--task", folder / "any.toml", "-o", folder / "<i>run")
    cli("report", folder / "<i>run", run, "--audio", "-o", folder / "both.html")
    cli("detect", folder / "<i>run", shutil.copy(ride, folder / "<u>ride.wav"), "--report", folder / "timeline.html")
    return folder


def test_users_text_stays_text_everywhere(pages):
    for name in ("both.html", "timeline.html"):
        page = (pages / name).read_text()
        assert "&lt;script&gt;alert(2)" in page
        assert not any(tag in page for tag in ("<script", "<img src=x", "<b onclick", "<i>", "<u>"))
    assert r"\$\char92{}frac\&\_" in (pages / "both-files/run1-by-speaker.tex").read_text()
    assert r"\<img src=x" in (pages / "both-files/run1-by-speaker.md").read_text()
    assert f",'{LABEL}," in (pages / "<i>run/predictions.csv").read_text()
    assert {ElementTree.parse(path).getroot().tag[-3:] for path in pages.glob("both-files/*.svg")} == {"svg"}


def test_audio_is_embedded_only_on_request(pages):
    assert "<audio" in (pages / "both.html").read_text()
    assert "confident mistakes" in (page := (pages / "<i>run/report.html").read_text())
    assert "<audio" not in page


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.parametrize("name", ["both.html", "timeline.html"])
def test_a_browser_shows_it_wide_and_narrow_with_no_error_or_request(pages, name, tmp_path):
    """The page's policy forbids every request, and Chromium logs any that is tried as a console error."""
    frames = "".join(
        f'<iframe src="{(pages / name).as_uri()}" width={width} height=900></iframe>' for width in (1300, 360)
    )
    probe = """for (const frame of document.querySelectorAll("iframe")) { const page = frame.contentDocument, root = page.documentElement;
        console.log("fits", root.scrollWidth <= root.clientWidth, page.images.length > 0 && [...page.images].every(i => i.naturalWidth > 0)) }"""
    (tmp_path / "probe.html").write_text(f"{frames}<script>onload = () => {{ {probe} }}</script>")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
    flags += " --disable-sync --allow-file-access-from-files --enable-logging=stderr --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    browser = [
        "chromium",
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "probe.html").as_uri(),
    ]
    log = subprocess.run(browser, capture_output=True, text=True, check=True, timeout=120).stderr
    assert ["fits true true" in line for line in log.splitlines() if ":CONSOLE" in line] == [True, True], log
