"""A device's whole detector, on onnxruntime and numpy alone. It raises the same events as `voxcascade detect`.

arecord -t raw -f S16_LE -r 16000 | python device_loop.py cabin.onnx
"""

import json
import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
meta = {
    name: json.loads(text) for name, text in session.get_modelmeta().custom_metadata_map.items() if name != "checksum"
}
rate, column = meta["sample_rate"], meta["classes"].index("violent")
length, hop = round(meta["window_s"] * rate), round(meta["hop_s"] * rate)
quietest_power = 10 ** (meta["task"]["window"].get("drop_below_db", -np.inf) / 10)
window, heard, scores = np.zeros(0, np.float32), 0, []
began, announced, end, last_end = None, False, 0.0, 0.0

print("start,end")
while chunk := sys.stdin.buffer.read(2 * (hop if heard else length)):
    samples = np.frombuffer(chunk, "<i2", len(chunk) // 2) / np.float32(32768)
    window, heard = np.append(window, samples)[-length:], heard + len(samples)
    (probabilities,) = session.run(["probabilities"], {"audio": window[None]})
    loud_enough = np.mean(window**2) >= quietest_power
    scores = [*scores, float(probabilities[0, column]) * loud_enough][-meta["smoothing"] :]
    if np.mean(scores) >= meta["threshold"] * (meta["release"] if announced else 1):
        began, end = (heard - len(window)) / rate if began is None else began, heard / rate
        if not announced and end - began >= meta["min_duration_s"] - 1e-6:
            began, announced = max(began, last_end), True
            print(f"{began:.3f},", flush=True)  # raise the alarm here
    else:
        if announced:
            print(f"{began:.3f},{end:.3f}", flush=True)
            last_end = end
        began, announced = None, False

if began == 0 and not announced:  # all of a very short recording was violent
    print("0.000,")
if announced or began == 0:
    print(f"{began:.3f},{end:.3f}")
