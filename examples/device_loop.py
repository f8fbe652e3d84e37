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
kinds = meta.get("kinds") or {"any": {"smoothing": meta["smoothing"], "strictness": 1}}
for kind in kinds.values():
    odds = kind["strictness"] * meta["threshold"]
    kind.update(threshold=odds / (odds + 1 - meta["threshold"]), scores=[], starts=[], on=False)


def evidence(window):
    """Each kind's share of the violent class."""
    outputs = dict(
        zip([port.name for port in session.get_outputs()], session.run(None, {"audio": window[None]}), strict=True)
    )
    p = float(outputs["probabilities"][0, column]) * (np.mean(window**2) >= quietest_power)
    own = {
        name: min(float(outputs[f"p_{layer}"][0, meta["layers"][layer].index(name)]), p)
        for name, kind in kinds.items()
        if (layer := kind.get("layer"))
    }
    return [own.get(name, p - sum(own.values())) for name in kinds]


def follow(kind, start, score, *, announced):
    """Whether this kind calls for the alarm, with its latest window."""
    hold = kind.get("hold") or kind["smoothing"]
    reach, fewest = kind["smoothing"] if hold < kind["smoothing"] else 1, kind["smoothing"] - hold + 1
    scores = kind["scores"] = [*kind["scores"], score][-kind["smoothing"] :]
    holds = np.mean(scores[-hold:]) >= kind["threshold"] * meta["release"]
    kind["starts"] = [*kind["starts"], start][-reach:] if holds else []
    kind["on"] = holds and (sum(scores) / max(len(scores), fewest) >= kind["threshold"] or (kind["on"] and announced))
    return kind["on"]


window, heard = np.zeros(0, np.float32), 0
began, announced, end, last_end = None, False, 0.0, 0.0
print("start,end")
while chunk := sys.stdin.buffer.read(2 * (hop if heard else length)):
    samples = np.frombuffer(chunk, "<i2", len(chunk) // 2) / np.float32(32768)
    window, heard = np.append(window, samples)[-length:], heard + len(samples)
    start, pairs = (heard - len(window)) / rate, zip(kinds.values(), evidence(window), strict=True)
    if on := [kind for kind, score in pairs if follow(kind, start, score, announced=announced)]:
        began, end = on[0]["starts"][0] if began is None else began, heard / rate
        if not announced and end - began >= meta["min_duration_s"] - 1e-6:
            began, announced = max(began, last_end), True
            print(f"{began:.3f},", flush=True)  # raise the alarm here
    else:
        if announced:
            print(f"{began:.3f},{end:.3f}", flush=True)
            last_end = end
        began, announced = None, False

brief = [kind for kind in kinds.values() if 0 < len(kind["scores"]) < kind["smoothing"]]
if began is None and not last_end and any(np.mean(kind["scores"]) >= kind["threshold"] for kind in brief):
    began, end = 0, heard / rate
if began == 0 and not announced:  # all of a very short recording was violent
    print("0.000,")
if announced or began == 0:
    print(f"{began:.3f},{end:.3f}")
