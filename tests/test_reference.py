import json

import av
import numpy as np
import pytest
from conftest import cli, refusal, rows_of, speech, write

from voxcascade.features.spectrograms import SCALES, THESIS_KINDS, Spectrogram, normalise_loudness, row_hz


def needs_torch():
    for module in ("timm", "onnxscript"):
        pytest.importorskip(module, reason="needs the cnn extra")


def ffmpeg_lufs(sound, rate):
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_abuffer(sample_rate=rate, format="flt", layout="mono"),
        graph.add("ebur128", "metadata=1"),
        graph.add("abuffersink"),
    ).configure()
    frame = av.AudioFrame.from_ndarray(sound[None].astype("f"), format="flt", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    graph.push(frame)
    return float([graph.pull() for _ in range(len(sound) * 10 // rate - 1)][-1].metadata["lavfi.r128.I"])


def test_loudness_agrees_with_the_standards_tone_and_with_ffmpeg():
    tone = np.sin(2 * np.pi * 997 * np.arange(96_000) / 48_000)
    # BS.1770: a full-scale 997 Hz sine reads -3.01 LUFS.
    assert 20 * np.log10(normalise_loudness(tone, rate=48_000, lufs=-23).max()) == pytest.approx(-23 + 3.01, abs=0.1)
    assert ffmpeg_lufs(normalise_loudness(speech(seconds=15), rate=44_100, lufs=-23), 44_100) == pytest.approx(
        -23, abs=0.2
    )


@pytest.mark.parametrize(("scale", "at_1_khz"), [("melscale", 1000), ("erb", 15.62), ("bark", 8.53), ("log", 3)])
def test_a_tone_lies_on_the_row_that_its_scale_gives(scale, at_1_khz):
    low, middle, tone, high = SCALES[scale](np.array([20, 1000, 3000, 20_000]))
    assert middle == pytest.approx(at_1_khz, rel=1e-3)
    np.testing.assert_allclose(row_hz(scale)[[0, -1]], [20, 20_000])
    image = Spectrogram(scale, 1)(np.sin(2 * np.pi * 3000 * np.arange(44_100) / 44_100).astype("f"))
    assert image.shape == (227, 221)
    assert np.flatnonzero(image[:, 50] == image[:, 50].max()).mean() == pytest.approx(
        226 * (tone - low) / (high - low), abs=1
    )


@pytest.mark.parametrize("kind", THESIS_KINDS)
def test_a_short_clip_is_filled_without_a_trace_of_its_length(kind):
    clip, spectrogram = speech(seconds=1), Spectrogram(kind, 3)
    np.testing.assert_array_equal(spectrogram(clip), spectrogram(np.tile(clip, 3)))
    assert np.isfinite(spectrogram(np.zeros(1, "f"))).all()


def test_the_cascade_runs_the_crowd_task(tmp_path):
    for folder, mood in {"Neutral": "sadness", "approval": "happiness", "disapproval": "anger"}.items():
        for take in range(5):
            write(tmp_path / f"crowd/{folder}/{take}.wav", np.r_[speech(mood, 2, take), np.zeros(32_000)])
    (result,) = json.loads(cli("fit", tmp_path / "crowd", "--task", "crowd", "--json", "-o", tmp_path / "run").stdout)[
        "results"
    ]
    assert result["windows"]["count"] == 15 * 8
    assert result["layers"]["excitement"]["uar"] > 0.9


def test_the_thesiss_mobilenet_has_37_million_weights():
    needs_torch()
    from voxcascade.reference.catalogue import Training
    from voxcascade.reference.networks import Network

    network = Network("mobilenet", "mfcc", Training(thesis_image=True), shape=(40, 94), classes=2, pretrained=False)
    assert round(sum(parameter.numel() for parameter in network.parameters()) / 1e6) == 37


def test_validation_speakers_are_whole():
    needs_torch()
    from voxcascade.reference.classifier import validation_rows

    groups = np.arange(120) % 12 - 2
    chosen = validation_rows(groups, np.arange(120) // 60, seed=0)
    assert len(set(groups[chosen])) == 2
    assert not set(groups[chosen]) & {*groups[~chosen], -1, -2}


def test_weights_that_cannot_be_had_stop_the_run(manifest, tmp_path):
    needs_torch()
    (tmp_path / "w.safetensors").write_text("not weights")
    assert "could not be loaded" in refusal(
        "fit", manifest, "--model", "resnet18:mel", "--weights", tmp_path / "w.safetensors", "-o", tmp_path / "run"
    )


def test_weights_from_a_file_are_the_ones_used(tmp_path):
    needs_torch()
    import timm
    from safetensors.torch import save_file

    from voxcascade.reference.networks import make_trunk

    original = timm.create_model("resnet18")
    save_file(original.state_dict(), tmp_path / "w.safetensors")
    trunk = make_trunk("resnet18", channels=3, pretrained=True, weights=str(tmp_path / "w.safetensors"), pooled=True)
    assert trunk.layer2[0].conv1.weight.equal(original.layer2[0].conv1.weight)


def test_a_network_learns_exports_and_serves_every_command(tmp_path, ride):
    needs_torch()
    rows = ["file,speaker,emotion,fold"]
    for number in range(160):
        mood, speaker = ("anger", "sadness")[number % 2], number // 20
        rows.append(
            f"{write(tmp_path / f'{number}.wav', speech(mood, 1, number, 110 + 4 * speaker))},{speaker},{mood},{speaker % 2}"
        )
    (tmp_path / "m.csv").write_text("\n".join(rows))
    (tmp_path / "short.toml").write_text('extends = "violence"\nwindow.seconds = 1')
    options = ["--model", "resnet18:mel", "--epochs", 12, "--no-augment", "--task", tmp_path / "short.toml", "--json"]
    (result,) = json.loads(cli("fit", tmp_path / "m.csv", *options, "-o", tmp_path / "run").stdout)["results"]
    assert result["clips"]["auc"] > 0.9
    assert result["cost"]["input"] == "native 64x32"
    assert json.loads(cli("export", tmp_path / "run", "--json", "-o", tmp_path / "m.onnx").stdout)["parity"] < 1e-4
    assert b"networks.py" not in (tmp_path / "m.onnx").read_bytes()
    assert [
        row["predicted"]
        for row in rows_of(cli("predict", tmp_path / "m.onnx", tmp_path / "0.wav", tmp_path / "1.wav").stdout)
    ] == ["violent", "non_violent"]
    assert len(rows_of(cli("detect", tmp_path / "m.onnx", ride, "--scores").stdout)) == 40
    again = json.loads(
        cli("evaluate", tmp_path / "m.onnx", tmp_path / "m.csv", "--json", "-o", tmp_path / "again").stdout
    )
    assert again["results"][0]["clips"]["auc"] > 0.9


def test_colours_are_scaled_as_each_networks_weights_expect():
    needs_torch()
    from voxcascade.reference.networks import expected_colours

    assert expected_colours("mobilenet") == ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))
    assert expected_colours("resnet18") == expected_colours("alexnet") == ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
