"""A stream's file, run as a device runs it."""

import numpy as np
import onnxruntime
import pandas as pd
from conftest import RATE

from voxcascade.edge import Detector


def stream(path, sound, sizes):
    """A row for each call: the seconds fed so far, and the outputs. `sizes` is one chunk size, or all the cuts."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    state, fed, rows = np.zeros(session.get_inputs()[1].shape, "f"), 0, []
    for chunk in np.split(sound.astype("f"), range(sizes, len(sound), sizes) if np.isscalar(sizes) else sizes):
        state, *outputs = session.run(["next_state", "alarm", "score", "fault"], {"audio": chunk, "state": state})
        fed += len(chunk)
        rows.append([fed / RATE, *(value.item() for value in outputs), state])
    return pd.DataFrame(rows, columns=["seconds", "alarm", "score", "fault", "state"])


def alarm_spans(calls):
    """The first and the last call of each spell of alarm."""
    on = calls[calls["alarm"]]
    spells = on.groupby((~calls["alarm"]).cumsum()[on.index])["seconds"]
    return list(zip(spells.first(), spells.last(), strict=True))


def detected_spans(model, sound):
    """From each event's announcement to the window that closes it, which ends one hop after the event does."""
    events = list(Detector(model, on_fault=lambda fault: None).run([sound]))
    return [
        (begun.end, min(over.end + 1, len(sound) / RATE)) for begun, over in zip(events[::2], events[1::2], strict=True)
    ]
