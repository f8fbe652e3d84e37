"""What a release stored opens in every later one. Never regenerate tests/stored: add a folder per format."""

import io
import json
import shutil

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from conftest import ROOT, cli, refusal, rows_of, speech

from voxcascade.audio import voices
from voxcascade.corpora import read_audio
from voxcascade.datasets.tables import read_table, write_table
from voxcascade.features.sets import FRONT_END_VERSION, vector_features

STORED = ROOT / "tests/stored/1"


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """The first recording of the synthetic corpus that the stored things were made from."""
    manifest = voices.write_corpus(tmp_path_factory.mktemp("stored"), speakers=4, takes=1)
    return manifest.parent / pd.read_csv(manifest)["file"][0]


def test_a_stored_model_and_run_give_the_verdict_that_they_gave(clip, tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    cli("export", run, "-o", tmp_path / "again.onnx")
    expected = pd.read_csv(STORED / "predicted.csv")["p_violent"][0]
    for model in (STORED / "model.onnx", run, tmp_path / "again.onnx"):
        assert float(rows_of(cli("predict", model, clip).stdout)[0]["p_violent"]) == pytest.approx(expected, abs=1e-3)
    cli("report", run)
    assert "one speaker out, 4 folds" in (run / "report.html").read_text()


@pytest.mark.parametrize("name", ["table.parquet", "table.csv"])
def test_a_stored_table_still_trains(name, tmp_path):
    found = json.loads(cli("fit", STORED / name, "--no-augment", "--json", "-o", tmp_path / "run").stdout)
    assert found["results"][0]["clips"]["count"] == 16


def test_the_front_end_does_not_change_without_its_version(clip):
    table = read_table(STORED / "table.parquet")
    now = vector_features("classic", table.settings["front_end"])(read_audio(clip)[:48_000])
    same = np.isclose(now, table.windows.values[0], rtol=1e-3, atol=1e-3).mean() > 0.95
    assert same == (table.settings["front_end_version"] == FRONT_END_VERSION)


def test_the_extended_values_do_not_change_without_the_front_ends_version(clip):
    """The reference was computed by release 0.1.0."""
    pinned = pd.read_csv(ROOT / "tests/stored/extended-1.csv")
    features = vector_features("extended", {"subtract_noise": True})
    close = pd.Series(np.isclose(features(read_audio(clip)[:48_000]), pinned["value"], rtol=2e-3, atol=2e-3))
    assert list(features.groups) == pinned["name"].tolist()
    assert (close.groupby(list(features.groups.values())).mean().min() > 0.9) == (FRONT_END_VERSION == 1)


def test_a_table_from_another_front_end_is_computed_again(run, tmp_path):
    table = read_table(run / "features.parquet")
    stale = table._replace(windows=table.windows._replace(values=0 * table.windows.values))
    write_table(stale._replace(settings=table.settings | {"front_end_version": 0}), tmp_path / "old.parquet")
    assert "read again" in cli("fit", tmp_path / "old.parquet", "-o", tmp_path / "run").stderr
    np.testing.assert_array_equal(read_table(tmp_path / "run/features.parquet").windows.values, table.windows.values)


def test_newer_formats_are_refused_by_name(clip, tmp_path):
    model = onnx.load(STORED / "model.onnx")
    onnx.helper.set_model_props(model, {"format_version": "99"})
    onnx.save(model, tmp_path / "m.onnx")
    (tmp_path / "run.json").write_text('{"format": 99}')
    (tmp_path / "t.csv").write_text((STORED / "table.csv").read_text().replace('""format"": 1', '""format"": 99'))
    assert "newer" in refusal("predict", tmp_path / "m.onnx", clip)
    assert "newer" in refusal("report", tmp_path)
    assert "newer" in refusal("fit", tmp_path / "t.csv", "-o", tmp_path / "out")


def test_the_starter_needs_nothing_but_onnxruntime_as_it_comes():
    session = onnxruntime.InferenceSession(ROOT / "edge/starter.onnx")
    assert session.run(["probabilities"], {"audio": speech()[None]})[0].sum() == pytest.approx(1)


@pytest.mark.parametrize("name", ["run", "adapted"])
def test_format_2_gives_the_scores_and_the_event_that_it_gave(name, clip, tmp_path):
    """A model with kinds of event, and one adapted from it."""
    stored = ROOT / "tests/stored/2"
    run = shutil.copytree(stored / name, tmp_path / "run")
    cli("export", run, "-o", tmp_path / "again.onnx")
    expected = pd.read_csv(stored / f"{name}.csv").drop(columns="file")
    for model in (run, tmp_path / "again.onnx"):
        found = pd.read_csv(io.StringIO(cli("detect", model, clip, "--threshold", 0.5).stdout)).drop(columns="file")
        pd.testing.assert_frame_equal(found, expected, atol=1e-3)
    cli("report", run)
    assert "4 folds" in (run / "report.html").read_text()
