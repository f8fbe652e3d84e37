"""A corpus the size of the thesis's: 2,169 scenes, 52 hours, mixed rates. It needs 13 GB of scratch space.

python benchmarks/fleet.py [scale exact]
"""

import json

import numpy as np
import soundfile
import soxr
from common import CLI, EMODB, RAVDESS, main, manifest, run_json, scratch, seconds_each, whole_process
from joblib import Parallel, delayed

from voxcascade.corpora import read_audio

FILES, WINDOWS_EACH = 2169, 29
RATES = (16_000, 22_050, 44_100, 48_000)


def assemble(folder):
    """Each scene is one actor's clips, shifted and rescaled over fresh noise, so that no two windows are alike."""
    actors = {}
    for corpus in (EMODB, RAVDESS):
        for speaker, rows in manifest(corpus).groupby("speaker"):
            actors[f"{corpus.parent.name}{speaker}"] = rows

    def write(actor, numbers):
        rows, rng = actors[actor], np.random.default_rng(numbers[0])
        (folder / actor).mkdir(parents=True)
        (folder.with_name("tenth") / actor).mkdir(parents=True)
        clips = {rate: [soxr.resample(read_audio(path), 16_000, rate) for path in rows["file"]] for rate in RATES}
        for number in numbers:
            rate, chosen = RATES[rng.integers(4)], rng.integers(len(rows), size=WINDOWS_EACH)
            sound = np.concatenate(
                [
                    np.resize(np.roll(clips[rate][i], rng.integers(rate // 2)), 3 * rate) * rng.uniform(0.3, 0.9)
                    for i in chosen
                ]
            )
            soundfile.write(folder / actor / f"{number}.wav", sound + (rng.random(len(sound), "f") - 0.5) * 1e-3, rate)
            names = [
                {"anger": "anomaly_fighting", "happiness": "normal_arguing"}.get(rows["emotion"].iloc[i], "talking")
                for i in chosen
            ]
            events = [
                {"event": name, "time_start": 3 * step, "time_end": 3 * step + 3} for step, name in enumerate(names)
            ]
            voice = {"actor_id": actor, "gender": rows["gender"].iloc[0], "time_start": 0, "time_end": 3 * WINDOWS_EACH}
            (folder / actor / f"{number}.json").write_text(
                json.dumps({"audio_metadata": {"scene_activities_noises": events, "speakers": [voice]}})
            )
            for suffix in (".wav", ".json") if number % 10 == 0 else ():
                (folder.with_name("tenth") / actor / f"{number}{suffix}").hardlink_to(
                    folder / actor / f"{number}{suffix}"
                )

    shares = np.array_split(np.arange(FILES), len(actors))
    Parallel(2, prefer="threads")(delayed(write)(actor, numbers) for actor, numbers in zip(actors, shares, strict=True))


def scale():
    import opensmile

    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02)

    def peer(path):
        sound, rate = soundfile.read(path, dtype="float32")
        return [smile(window, 16_000) for window in soxr.resample(sound, rate, 16_000).reshape(WINDOWS_EACH, -1)]

    with scratch() as folder:
        assemble(folder / "all")
        # Two processes are taken to be exactly twice as fast as one, which favours the peer.
        peer_s = seconds_each(peer, sorted(folder.glob("all/*/*.wav"))[::180], repeats=1) * FILES / 2
        print(f"  eGeMAPS on two processes, from a sample: {peer_s:.0f} s")
        for size in ("tenth", "all"):
            extract = ["extract", folder / size, "-o", folder / f"{size}.parquet"]
            for name, command in {
                "extract": extract,
                "extract again": extract,
                "fit": ["fit", folder / size, "-o", folder / f"run-{size}"],
            }.items():
                seconds, megabytes = whole_process([*CLI, *command], cache=folder / f"cache-{size}")
                ratio = f", {peer_s / seconds:.1f}x the peer" if (size, name) == ("all", "extract") else ""
                print(f"  {size:6}{name:14}{seconds:6.1f} s, {megabytes:.0f} MB{ratio}", flush=True)


def exact():
    """Landmarks against scikit-learn's exact SVC, on the same augmented rows, scaling and folds."""
    from sklearn.metrics import balanced_accuracy_score
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    from voxcascade.datasets.protocol import fold_names
    from voxcascade.experiments.entries import plan
    from voxcascade.scoring.results import pool_rows

    for path in (EMODB, RAVDESS):
        data = plan(path, "flat", "classic").datasets()["classic"]
        rows = data.rows

        def verdicts(fold, data=data, rows=rows):
            train, tested = (
                data.training_set(data.labels([]), without=fold),
                rows.index[rows["fold"] == fold],
            )
            scaler, test = (
                StandardScaler().fit(train.values),
                data.tests["clean"].where(np.isin(data.tests["clean"].row, tested)),
            )
            weight = (
                train.weight
                * np.array([train.weight.sum() / 2 / train.weight[train.classes == c].sum() for c in data.classes])[
                    1 * (train.classes == "violent")
                ]
            )
            svc = SVC(C=10, gamma=0.6 / 240, cache_size=1000).fit(
                scaler.transform(train.values).clip(-4, 4), train.classes, weight
            )
            margin = svc.decision_function(scaler.transform(test.values).clip(-4, 4))
            return np.c_[rows["class"][tested] == "violent", pool_rows(test.row, margin[:, None], tested, "mean") > 0]

        truth, predicted = np.concatenate(Parallel(2, prefer="threads")(map(delayed(verdicts), fold_names(rows)))).T
        ours = {r["model"]: round(100 * r["clips"]["uar"], 1) for r in run_json("compare", path)["results"]}
        print(
            f"  {path.parent.name}: exact SVC UAR {100 * balanced_accuracy_score(truth, predicted):.1f}; on landmarks {ours}",
            flush=True,
        )


if __name__ == "__main__":
    main([scale, exact])
