"""The review page, used in a browser as a person would."""

import json
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import RATE, cli, refusal, rows_of, speech, write

from voxcascade.corpora import read_audio

HOSTILE = "<img src=x onerror=alert(1)>\"<!--<script>,'ü.wav"


def data_of(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page.read_text(encoding="utf-8"))[1])


@pytest.fixture
def rides(ride, tmp_path):
    """Two recordings, each with two episodes."""
    write(tmp_path / "rides" / HOSTILE, read_audio(ride))
    return write(tmp_path / "rides/plain.wav", read_audio(ride)[RATE:]).parent


@pytest.fixture
def tab(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, chromium_sandbox=os.geteuid() != 0)
        page, trouble = browser.new_page(), []
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog.message))
        page.on("request", lambda request: request.url.startswith("http") and trouble.append(request.url))
        yield page
        browser.close()
    assert trouble == []


def save(tab, path):
    with tab.expect_download() as download:
        tab.click("#save")
    download.value.save_as(path)
    return pd.read_csv(path)


@pytest.mark.parametrize("width", [1300, 360])
def test_play_answer_undo_move_reload_and_save(run, rides, tab, tmp_path, width):
    cli("review", run, rides, "-o", page := tmp_path / "review.html")
    items = data_of(page)["items"]
    tab.set_viewport_size({"width": width, "height": 800})
    tab.goto(page.as_uri())
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth && picture.naturalWidth > 0")
    assert "holds people's voices" in tab.inner_text("body")
    assert HOSTILE in tab.inner_text("#list")

    tab.keyboard.press("o")
    tab.keyboard.press("u")
    tab.locator("#start").evaluate("slider => { slider.value = slider.valueAsNumber + 1.5; slider.oninput() }")
    tab.keyboard.press("v")
    assert tab.inner_text("#title").startswith("2. ")
    began = tab.evaluate("player.currentTime")
    tab.wait_for_timeout(1500)
    assert tab.evaluate("player.currentTime") > began
    assert tab.evaluate("player.duration") == pytest.approx(items[1]["to"] - items[1]["from"], abs=0.2)
    tab.keyboard.press("s")
    tab.click("#no")

    tab.reload()
    assert tab.inner_text("#title").startswith("4. ")
    saved = save(tab, tmp_path / "labels.csv")
    assert set(saved[["file", "start", "end", "label"]].itertuples(index=False, name=None)) == {
        (items[0]["file"], items[0]["start"] + 1.5, items[0]["end"], "violent"),
        (items[2]["file"], items[2]["start"], items[2]["end"], "non_violent"),
    }


def test_a_second_round_skips_what_was_answered_and_loses_no_answer(run, rides, tab, tmp_path):
    review = ["review", run, rides, "--count", 2, "-o", page := tmp_path / "review.html"]
    cli(*review)
    first = data_of(page)["items"]
    tab.goto(page.as_uri())
    tab.keyboard.press("v")
    save(tab, labels := tmp_path / "labels.csv").assign(speaker="anna").to_csv(labels, index=False)
    tab.keyboard.press("v")  # never saved, and the page is then written anew

    cli(*review[:4], 3, *review[5:])
    asked = {(item["file"], item["start"]) for item in data_of(page)["items"]}
    assert (first[0]["file"], first[0]["start"]) not in asked
    tab.reload()
    tab.keyboard.press("v")
    saved = save(tab, labels)
    assert len(saved) == 3
    assert {(item["file"], item["start"]) for item in first} < set(zip(saved["file"], saved["start"], strict=True))
    assert saved["speaker"].dropna().tolist() == ["anna"]

    found = json.loads(cli("fit", labels, "--from", run, "--json", "-o", tmp_path / "run").stdout)
    assert found["corpus"]["classes"] == {"non_violent": 0, "violent": 3}
    assert not any("events" in result for result in found["results"])
    assert any("no fair sample" in mark for mark in found["marks"])


def test_the_events_are_those_of_detect_and_say_why(run, rides, tmp_path):
    cli("review", run, rides, "-o", page := tmp_path / "review.html")
    items = data_of(page)["items"]
    events = [item for item in items if item["reason"] == "event"]
    assert items[: len(events)] == events
    assert {(item["file"], item["start"], item["end"]) for item in events} == {
        (row["file"], float(row["start"]), float(row["end"])) for row in rows_of(cli("detect", run, rides).stdout)
    }
    assert all("excited" in item["why"] and "raised the score most" in item["why"] for item in events)


def test_one_sound_repeated_does_not_fill_the_page(run, tmp_path):
    def talk(mood, seconds, **voice):
        return np.concatenate([speech(mood, 1, seed=second, **voice) for second in range(seconds)])

    write(tmp_path / "rides/a.wav", np.tile(np.r_[talk("neutral", 8), talk("anger", 6)], 10).clip(-1, 1))
    write(tmp_path / "rides/b.wav", np.r_[talk("sadness", 8), talk("anger", 7, f0_hz=210)].clip(-1, 1))
    cli("review", run, tmp_path / "rides", "--count", 2, "-o", page := tmp_path / "review.html")
    assert sorted(item["title"][0] for item in data_of(page)["items"]) == ["a", "b"]


def test_silence_gives_an_empty_page(tab, tmp_path):
    cli("review", "starter", write(tmp_path / "mute.wav", np.zeros(9 * RATE)), "-o", page := tmp_path / "review.html")
    tab.goto(page.as_uri())
    assert tab.inner_text("#status").startswith("0 of 0")


def test_what_does_not_fit_gets_one_line(run, rides, manifest, tmp_path):
    page = ["-o", tmp_path / "review.html"]
    assert "none of these recordings" in refusal("review", run, rides, "--answered", manifest, *page)
    cli("fit", manifest, "--task", "emotion", "-o", tmp_path / "moods")
    assert "two classes" in refusal("review", tmp_path / "moods", rides, *page)
    assert "not replaced" in refusal("review", run, rides, "-o", tmp_path / "moods/report.html")
    cli("review", run, rides, *page)
    assert "not replaced" in refusal("report", run, *page)
