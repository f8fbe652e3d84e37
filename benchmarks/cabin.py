"""A user's own model, on rides of other people of the same corpus. Acted anger stands in for violence throughout.

python benchmarks/cabin.py [size_bound rides]
"""

import numpy as np
import pandas as pd
import soundfile
from common import CAR, EMODB, ESC10, main, manifest, run_json, score, scratch

from voxcascade.audio import noise
from voxcascade.corpora import read_audio

RATE = 16_000
CALM = ["neutral", "boredom", "sadness"]


def size_bound():
    for features in ("classic", "extended"):
        with scratch() as folder:
            # The preset's own bound cannot be taken away, so it is put out of reach.
            (folder / "full.toml").write_text(
                'extends = "violence"\nmax_bytes = 1_000_000_000\n[svm]\nmax_landmarks = 2000\n'
            )
            for task in ("violence", folder / "full.toml"):
                (result,) = run_json("compare", EMODB, "--models", "cascade", "--features", features, "--task", task)[
                    "results"
                ]
                print(
                    f"  {features}: {result['cost']['bytes'] / 1e3:.0f} kB, UAR / AUC {score(result['clips'])}",
                    flush=True,
                )


def assemble(path, speech, sounds, rng, *, snr_db, minutes=15):
    """Calm talk, everyday sounds and pauses over real car noise, with one speaker angry every two minutes or so."""
    parts, rows, now, next_episode = [], [], 0.0, rng.uniform(20, 90)

    def voice(rows):
        clip = read_audio(rng.choice(rows["file"]))
        return np.r_[clip * 0.05 / clip.std() * rng.uniform(0.7, 1.4), np.zeros(int(rng.uniform(0.1, 0.6) * RATE))]

    while now < 60 * minutes:
        if angry := now > next_episode:
            own, part, length = (
                speech[speech["speaker"] == rng.choice(speech["speaker"].unique())],
                np.zeros(0),
                rng.uniform(6, 12),
            )
            while len(part) < length * RATE:
                part = np.r_[part, voice(own[own["emotion"] == "anger"])]
            next_episode = now + rng.uniform(60, 180)
        else:
            kind = rng.choice(3, p=[0.75, 0.12, 0.13])
            part = (
                voice(speech[speech["emotion"].isin(CALM)] if kind == 0 else sounds)
                if kind < 2
                else np.zeros(int(rng.uniform(1, 8) * RATE))
            )
        if rows and not angry and rows[-1]["label"] == "non_violent":
            rows[-1]["end"] = now + len(part) / RATE
        else:
            rows.append(
                {
                    "file": path,
                    "start": now,
                    "end": now + len(part) / RATE,
                    "label": "violent" if angry else "non_violent",
                }
            )
        parts.append(part)
        now += len(part) / RATE
    ride = np.concatenate(parts)
    ride += noise.at_snr(noise.excerpt(read_audio(CAR), len(ride), rng), signal_power=0.05**2, snr_db=snr_db)
    soundfile.write(path, ride.clip(-1, 1), RATE)
    return rows


def rides():
    """Five models, each with default settings, on rides made of the two speakers and the ESC-10 fold that it lacks."""
    emodb, esc10, rng = manifest(EMODB), manifest(ESC10), np.random.default_rng(0)
    speakers, totals = emodb.drop_duplicates("speaker").sort_values("gender")["speaker"].tolist(), {}
    for fold in range(5):
        unseen, unheard = emodb["speaker"].isin(speakers[fold::5]), esc10["fold"] == str(fold + 1)
        with scratch() as folder:
            emodb[~unseen].to_csv(folder / "speech.csv", index=False)
            esc10[~unheard].to_csv(folder / "sounds.csv", index=False)
            rows = [
                row
                for snr in (10, 5, 0, -5)
                for row in assemble(folder / f"{snr}.wav", emodb[unseen], esc10[unheard], rng, snr_db=snr)
            ]
            pd.DataFrame(rows).to_csv(folder / "rides.csv", index=False)
            recipes = {"default": [], "as starter": ["--features", "extended", "--background", folder / "sounds.csv"]}
            for name, options in recipes.items():
                run_json("fit", folder / "speech.csv", *options, output=folder / name)
                (result,) = run_json("evaluate", folder / name, folder / "rides.csv")["results"]
                totals.setdefault(name, []).append(result["events"]["violent"])
    for name, parts in totals.items():
        total = pd.DataFrame(parts).sum()
        print(
            f"  {name}: {total['episodes']:.0f} episodes, {total['found'] / total['episodes']:.1%} found, "
            f"{total['found_within_4_s'] / total['episodes']:.1%} announced within 4 s; "
            f"{total['false_alarms']:.0f} false events in {total['other_hours']:.1f} h"
        )


if __name__ == "__main__":
    main([size_bound, rides])
