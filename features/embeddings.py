"""Pretrained speech encoders as feature sets: a reference to compare with, never a model to ship.

Only safetensors are loaded, and only into transformers' own classes, so no code from a model's folder can run.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..support.cache import fingerprint
from ..support.errors import VoxError, import_extra

PREFIX = "embedding:"
RATE = 16_000
LONGEST_S = 30
"""Whisper has no positions beyond this, so a longer clip is heard in equal parts."""
SHORTEST_S = 0.1
WHISPER_LAYERS = 4
"""The last four are joined: the very last alone carries badly from one corpus to another."""


class Encoder(NamedTuple):
    network: Any
    preparer: Any
    threads: int
    """What torch was set to use before any call of ours."""


@cache
def _load(source: str) -> Encoder:
    if not (source and Path(source).is_dir()) and not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", source):
        raise VoxError(f"{PREFIX}{source}: names neither a folder nor a hub model, such as openai/whisper-base.")
    transformers, torch = (
        import_extra(module, extra="embeddings", needed_for=f"--features {PREFIX}{source}")
        for module in ("transformers", "torch")
    )
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    families = {
        "whisper": (transformers.WhisperModel, transformers.WhisperFeatureExtractor),
        "wav2vec2": (transformers.Wav2Vec2Model, transformers.Wav2Vec2FeatureExtractor),
    }
    try:
        stated, _ = transformers.PretrainedConfig.get_config_dict(source)
        if (family := stated.get("model_type")) not in families:
            raise VoxError(f"{source}: is no Whisper or wav2vec 2.0 model; its config.json says {family}.")
        network_class, preparer_class = families[family]
        network, loading = network_class.from_pretrained(
            source, use_safetensors=True, dtype=torch.float32, attn_implementation="sdpa", output_loading_info=True
        )
        preparer = preparer_class.from_pretrained(source)
    except VoxError:
        raise
    except Exception as error:  # the hub's, transformers' and safetensors' errors share no base class
        reason = " ".join(str(error).split())[:200]
        raise VoxError(f"{source}: cannot be loaded as a hub model or a folder with safetensors: {reason}") from error
    # transformers fills absent weights at random. The mask's and the decoder's are never used here.
    if missing := [name for name in loading["missing_keys"] if not name.startswith(("decoder", "masked_spec"))]:
        raise VoxError(f"{source}: lacks {len(missing)} of its weights, such as {missing[0]}.")
    return Encoder((network.encoder if family == "whisper" else network).eval(), preparer, torch.get_num_threads())


@dataclass(frozen=True)
class EmbeddingFeatures:
    """Hidden states, averaged over time: Whisper's last four layers side by side, or the mean of wav2vec 2.0's."""

    source: str
    """A name on the Hugging Face hub, or a folder."""
    rate = RATE

    @property
    def _is_whisper(self) -> bool:
        return _load(self.source).network.config.model_type == "whisper"

    @property
    def groups(self) -> Mapping[str, str]:
        config = _load(self.source).network.config
        states = range(config.num_hidden_layers + 1)[-WHISPER_LAYERS:]
        layers = [f"layer{number}" for number in states] if self._is_whisper else ["layers"]
        return {f"{layer}_{unit}": layer for layer in layers for unit in range(config.hidden_size)}

    @property
    def weight_bytes(self) -> int:
        return sum(weights.nbytes for weights in _load(self.source).network.parameters())

    @cached_property
    def key(self) -> str:
        network, preparer, _ = _load(self.source)
        used = [value.numpy() for name, value in network.state_dict().items() if name != "masked_spec_embed"]
        return fingerprint(PREFIX, preparer.to_json_string(), *used)

    def __call__(self, window: NDArray) -> NDArray:
        import torch

        window = np.pad(window, (0, max(round(SHORTEST_S * RATE) - len(window), 0)))
        parts = np.array_split(window, np.ceil(len(window) / (LONGEST_S * RATE)))
        encoder, describe = _load(self.source), _whisper if self._is_whisper else _wav2vec2
        # One thread a call, as for every feature set, so that costs compare and `--jobs` holds.
        torch.set_num_threads(1)
        try:
            with torch.inference_mode():
                return np.mean([describe(encoder, part) for part in parts], axis=0)
        finally:
            torch.set_num_threads(encoder.threads)


def _whisper(encoder: Encoder, sound: NDArray) -> NDArray:
    """transformers pads every clip to 30 s. With the table of positions cut to fit, only the clip is computed."""
    import torch
    from torch.nn.functional import gelu

    network = encoder.network
    mel = encoder.preparer(sound, sampling_rate=RATE, padding="longest", return_tensors="pt").input_features
    frames = gelu(network.conv2(gelu(network.conv1(mel)))).transpose(1, 2)
    states = [frames + network.embed_positions.weight[: frames.shape[1]]]
    for layer in network.layers:
        states.append(layer(states[-1], None))
    states[-1] = network.layer_norm(states[-1])
    return torch.cat([state[0].mean(0) for state in states[-WHISPER_LAYERS:]]).numpy()


def _wav2vec2(encoder: Encoder, sound: NDArray) -> NDArray:
    samples = encoder.preparer(sound, sampling_rate=RATE, return_tensors="pt").input_values
    states = encoder.network(samples, output_hidden_states=True).hidden_states
    return np.mean([state[0].mean(0).numpy() for state in states], axis=0)
