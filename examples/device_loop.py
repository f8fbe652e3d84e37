"""A device's whole detector. It prints a line whenever the alarm or the microphone's fault changes.

voxcascade export starter --stream -o alarm.onnx
arecord -t raw -f S16_LE -r 16000 | python device_loop.py alarm.onnx
"""

import sys

import numpy as np
import onnxruntime

RATE, CHUNK = 16_000, 8_000

session = onnxruntime.InferenceSession(sys.argv[1])
state = np.zeros(session.get_inputs()[1].shape, np.float32)
heard, told = 0, (False, 0)
print("seconds,alarm,score,fault")
while pcm := sys.stdin.buffer.read(2 * CHUNK):
    audio = np.frombuffer(pcm, "<i2", len(pcm) // 2) / np.float32(32768)
    state, alarm, score, fault = session.run(None, {"audio": audio, "state": state})
    heard += len(audio)
    if (alarm, fault) != told:
        print(f"{heard / RATE:.1f},{alarm:d},{score:.3f},{fault}", flush=True)
        told = (alarm, fault)
