"""Pretrained encoders, against transformers' own forward pass. They download whisper-tiny."""

import json
import shutil

import numpy as np
import pytest
from conftest import RATE, refusal, speech

from voxcascade.configs import VoxError
from voxcascade.experiments import fit
from voxcascade.features import FeatureExtractor

torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
TINY = "openai/whisper-tiny"


def embed(source, *clips):
    return FeatureExtractor(f"embedding:{source}").transform(clips)


def test_on_30_seconds_whisper_gives_what_transformers_gives():
    sound = np.tile(speech(seconds=3), 10)
    mel = transformers.WhisperFeatureExtractor.from_pretrained(TINY)(sound, sampling_rate=RATE, return_tensors="pt")
    with torch.inference_mode():
        states = transformers.WhisperModel.from_pretrained(TINY).encoder(mel.input_features, output_hidden_states=True)
    expected = torch.cat([state[0].mean(0) for state in states.hidden_states[-4:]])
    np.testing.assert_allclose(embed(TINY, sound)[0], expected, atol=2e-3)


def test_any_length_gives_a_vector():
    values = embed(TINY, speech()[:1], np.zeros(RATE), np.tile(speech(seconds=3), 11))
    assert (values.shape, np.isfinite(values).all()) == ((3, 4 * 384), True)


def test_it_is_scored_and_costed_like_any_set_but_does_not_export(rows, tmp_path):
    run = fit(rows[::3], tmp_path / "run", task="emotion", model="flat", features=f"Embedding:{TINY}")
    assert run.metrics["uar"][0] > 0.5
    assert run.record["results"][0]["cost"]["bytes"] > 30e6
    assert "does not export" in refusal("export", run.folder, "-o", tmp_path / "m.onnx")


@pytest.fixture
def wav2vec2(tmp_path):
    """A small one with random weights, in a folder."""
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 16}
    network = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config(conv_dim=[8] * 7, **sizes)).eval()
    network.save_pretrained(tmp_path / "Mine")
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path / "Mine")
    return network, tmp_path / "Mine"


def test_wav2vec2_from_a_folder(wav2vec2):
    (network, folder), sound = wav2vec2, speech()
    standard = torch.tensor((sound - sound.mean()) / sound.std(), dtype=torch.float32)[None]
    with torch.inference_mode():
        expected = torch.cat(network(standard, output_hidden_states=True).hidden_states).mean((0, 1))
    np.testing.assert_allclose(embed(folder, sound)[0], expected, atol=1e-3)


def test_neither_a_pickle_nor_a_models_own_code_is_loaded(wav2vec2, tmp_path):
    network, folder = wav2vec2
    pickled = shutil.copytree(folder, tmp_path / "pickled", ignore=shutil.ignore_patterns("*.safetensors"))
    torch.save(network.state_dict(), pickled / "pytorch_model.bin")
    with pytest.raises(VoxError, match="safetensors"):
        embed(pickled, speech())
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((folder / "config.json").read_text())
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config | own))
    with pytest.raises(VoxError, match="no Whisper or wav2vec"):
        embed(folder, speech())
    assert not (tmp_path / "ran").exists()
