"""Sound, and a picture of it, as data URLs for a page."""

import base64
import io

import numpy as np
import soundfile
from matplotlib.image import imsave
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

FRAME, MOST_COLUMNS, RANGE_DB = 320, 700, 60


def _url(kind: str, content: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(content.getvalue()).decode()}"


def playable(sound: NDArray, rate: int) -> str:
    """Brought up to a level that a laptop can play, since cabin audio is quiet."""
    encoded, loud = io.BytesIO(), sound * (0.8 / abs(sound).max(initial=0.02))
    soundfile.write(encoded, loud, rate, format="MP3", bitrate_mode="CONSTANT", compression_level=0.83)
    return _url("audio/mpeg", encoded)


def spectrogram(sound: NDArray) -> str:
    # The difference of neighbouring samples keeps a car's rumble from hiding the voice.
    frames = sliding_window_view(np.pad(np.diff(sound, prepend=0), FRAME // 2), FRAME)
    spectra = abs(np.fft.rfft(frames[:: len(frames) // MOST_COLUMNS + 1] * np.hanning(FRAME)))
    level_db, encoded = 20 * np.log10(spectra.T + 1e-7), io.BytesIO()
    top_db = level_db.max()
    imsave(encoded, level_db, top_db - RANGE_DB, top_db, "magma", "jpeg", "lower", pil_kwargs={"quality": 60})
    return _url("image/jpeg", encoded)
