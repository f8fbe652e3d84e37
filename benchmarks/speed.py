"""Our time beside a peer's, in the same run. Needs the opensmile and cnn extras, and an idle machine.

python benchmarks/speed.py [features extract whisper comparison start_up detect folder fit tuning sweep]
"""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import soundfile
from common import CLI, EMODB, RAVDESS, ROOT, main, manifest, race, scratch, seconds_each, whole_process
from threadpoolctl import threadpool_limits

from voxcascade.corpora import read_audio

FIRST_RELEASE = "ad43ca3"
PEER_SCRIPT = """
import sys, joblib, opensmile, pandas, pathlib
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
def extract(files):
    return opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02).process_files(files)
rows = pandas.read_csv(sys.argv[1])
files = [str(pathlib.Path(sys.argv[1]).parent / name) for name in rows.file]
halves = joblib.Parallel(2, "multiprocessing")(joblib.delayed(extract)(part) for part in (files[:268], files[268:]))
svm = make_pipeline(StandardScaler(), SVC(C=10, class_weight="balanced"))
print(cross_val_predict(svm, pandas.concat(halves), rows.emotion, groups=rows.speaker, cv=LeaveOneGroupOut()))
"""


def smile(name):
    import opensmile

    extractor = opensmile.Smile(opensmile.FeatureSet[name])
    return lambda clip: extractor(clip, 16_000)


def clips_of(corpus, step):
    return [read_audio(path) for path in manifest(corpus)["file"][::step]]


def features():
    """One core. Both sides take one array at a time, from Python."""
    from voxcascade.configs import load_task
    from voxcascade.features.sets import vector_features

    windows = list(np.concatenate(clips_of(EMODB, 7))[: 20 * 48_000].reshape(20, -1))
    cases = {
        "3 s windows": windows,
        "Emo-DB clips": clips_of(EMODB, 27),
        "30 s clips": list(np.reshape(windows, (2, -1))),
    }
    for case, clips in cases.items():
        for name, rival in (("classic", "eGeMAPSv02"), ("extended", "ComParE_2016")):
            ours = vector_features(name, load_task("violence").front_end.model_dump())
            own, peer = race((ours, clips), (smile(rival), clips))
            print(f"  {case:14}{name:9}{1000 * own:6.2f} ms  {peer / own:.1f}x {rival}", flush=True)


def short_clips(folder, count):
    """Different files, from the first 3 s of Emo-DB's."""
    sounds = clips_of(EMODB, 1)
    folder.mkdir()
    for number in range(count):
        turn, which = divmod(number, len(sounds))
        soundfile.write(folder / f"{number:04}.wav", sounds[which][37 * turn :][:48_000] * 0.9, 16_000)
    return sorted(folder.iterdir())


def extract():
    """4,000 files to a table, with an empty cache, on one core. The peer reads every fortieth of them."""
    import opensmile

    with scratch() as folder:
        files, _ = short_clips(folder / "many", 4000), short_clips(folder / "one", 1)
        times = {"many": [], "one": [], "peer": []}
        for turn in range(2):
            for name in ("many", "one"):
                command = [*CLI, "extract", folder / name, "--jobs", 1, "-o", folder / "t.parquet"]
                times[name].append(whole_process(command, cache=folder / f"cache{turn}")[0])
            reader = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02).process_file
            times["peer"].append(seconds_each(reader, list(map(str, files[::40])), repeats=1))
    ours, peer = (min(times["many"]) - min(times["one"])) / len(files), min(times["peer"])
    print(f"  {1000 * ours:.2f} ms a clip, start-up apart; eGeMAPS {1000 * peer:.1f} ms; {peer / ours:.1f}x")


def folder():
    with scratch() as place:
        short_clips(place / "clips", 1000)
        commands = [(whole_process, [[*CLI, verb, "starter", place / "clips"]]) for verb in ("detect", "predict")]
        detecting, predicting = race(*commands)
    print(f"  detect {detecting:.1f} s, predict {predicting:.1f} s: {detecting / predicting:.2f} times")


def whisper():
    """Our features, against transformers' own way, which pads every clip to 30 s."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    from voxcascade.features import FeatureExtractor

    torch.set_num_threads(1)
    name, windows = "openai/whisper-base", list(np.concatenate(clips_of(EMODB, 50))[: 3 * 48_000].reshape(3, -1))
    prepare, encoder = WhisperFeatureExtractor.from_pretrained(name), WhisperModel.from_pretrained(name).encoder

    @torch.inference_mode()
    def padded(window):
        return encoder(prepare(window, sampling_rate=16_000, return_tensors="pt").input_features)

    ours = FeatureExtractor(f"embedding:{name}").transform
    own, peer = race((lambda window: ours([window]), windows), (padded, windows), repeats=2)
    print(f"  a 3 s window: {1000 * own:.0f} ms; padded {1000 * peer:.0f} ms; {peer / own:.1f}x")


def comparison():
    ours, peer = [], []
    for _ in range(3):
        with scratch() as folder:
            command = [
                *CLI,
                "compare",
                EMODB,
                "--task",
                "emotion",
                "--models",
                "flat",
                "--no-augment",
                "-o",
                folder / "run",
            ]
            ours.append(whole_process(command, cache=folder / "cache")[0])
            peer.append(whole_process([sys.executable, "-c", PEER_SCRIPT, EMODB])[0])
    print(
        f"  compare, report included {min(ours):.2f} s; openSMILE and SVC {min(peer):.2f} s; ratio {min(ours) / min(peer):.2f}"
    )


def start_up():
    commands = {"import onnxruntime": [sys.executable, "-c", "import onnxruntime"], "--help": [*CLI, "--help"]}
    commands["predict, one clip"] = [*CLI, "predict", "starter", manifest(EMODB)["file"][0]]
    for name, command in commands.items():
        print(f"  {name:20}{min(whole_process(command)[0] for _ in range(5)):.2f} s")


def detect():
    sound = np.concatenate(clips_of(RAVDESS, 1))
    peer = 1 / seconds_each(smile("eGeMAPSv02"), list(sound[: 30 * 48_000].reshape(30, -1)))
    with scratch() as folder:
        for hours in (0.1, 1):
            soundfile.write(path := folder / "long.wav", np.resize(sound, int(hours * 3600 * 16_000)), 16_000)
            seconds, megabytes = whole_process([*CLI, "detect", "starter", path, "--jobs", 1])
            print(
                f"  {hours} h: {3600 * hours / seconds:.0f}x real time on a core (eGeMAPS {peer:.0f}x), {megabytes:.0f} MB"
            )


def fit():
    """With the defaults and an empty cache, against the first release."""
    with scratch() as folder:
        archive = subprocess.run(["git", "-C", ROOT, "archive", FIRST_RELEASE], capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        now, then = (
            whole_process(
                [sys.executable, root / "cli.py", "fit", EMODB, "-o", folder / name], cache=folder / f"{name}-cache"
            )[0]
            for name, root in (("now", ROOT), ("then", folder))
        )
    print(f"  fit on Emo-DB: {now:.0f} s; release 0.1.0 {then:.0f} s; ratio {now / then:.2f}")


def tuning():
    """The same model, grids, folds and sampler. The peer has no pruning and reuses nothing."""
    import optuna
    from sklearn.model_selection import PredefinedSplit, cross_val_score

    from voxcascade.experiments import search
    from voxcascade.experiments.entries import plan
    from voxcascade.hierarchy import CascadeClassifier

    planned = plan(EMODB, "cascade", "classic", task="emotion")
    (entry,), settings, data = planned.entries, planned.settings, planned.datasets()["classic"]
    train = data.training_set(data.labels(data.task.layers))
    objective, study, started = (
        search.Objective(entry, train, settings, mapper=ThreadPoolExecutor(2).map),
        search.open_study(),
        time.perf_counter(),
    )
    with threadpool_limits(1, "blas"):
        for number in range(100):
            search.run_trial(study, objective, number=number)
    ours, started = time.perf_counter() - started, time.perf_counter()

    def plain(trial):
        options = {"cv": PredefinedSplit(objective.folds), "params": {"layers": train.layers, "groups": train.units}}
        model = CascadeClassifier(**objective.params(trial))
        return -cross_val_score(model, train.values, train.classes, scoring="neg_log_loss", n_jobs=2, **options).mean()

    optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0)).optimize(plain, n_trials=100)
    peer = time.perf_counter() - started
    print(f"  100 trials: ours {ours:.1f} s; Optuna around cross_val_score {peer:.1f} s; {peer / ours:.1f}x")


def sweep():
    """Every command with a cold cache and then a warm one, beside the plain cost of reading the audio."""
    from voxcascade.edge import load_model
    from voxcascade.features import FeatureExtractor

    emodb = manifest(EMODB)
    with scratch() as folder:
        copies = []
        for copy in range(10):
            (folder / f"x10/{copy}").mkdir(parents=True)
            copies.append(emodb.assign(file=[f"{copy}/{index}.wav" for index in emodb.index]))
            for source, name in zip(emodb["file"], copies[-1]["file"], strict=True):
                soundfile.write(folder / "x10" / name, read_audio(source)[37 * copy :] * 0.9, 16_000)
        pd.concat(copies).to_csv(folder / "x10/manifest.csv", index=False)
        for size, corpus in (
            ("one clip", EMODB.parent / "wav/03a01Wa.wav"),
            ("Emo-DB", EMODB.parent),
            ("Emo-DB x10", folder / "x10"),
        ):
            files = sorted(corpus.rglob("*.wav")) or [corpus]
            clips, run = [read_audio(path) for path in files], ["-o", folder / "run", "--overwrite"]
            read = seconds_each(soundfile.read, files) * len(files)
            calls = {
                "transform": lambda c: FeatureExtractor().transform(c),
                "score_clip": lambda c: list(map(load_model("starter").score_clip, c)),
            }
            python = "".join(f", {name} {seconds_each(call, [clips], repeats=1):.3f} s" for name, call in calls.items())
            print(f"{size}: soundfile.read {read:.3f} s{python}")
            commands = [
                ["inspect", corpus],
                ["extract", corpus, "-o", folder / "t.parquet"],
                ["predict", "starter", corpus],
                ["detect", "starter", corpus],
            ]
            if corpus.is_dir():
                commands += [["evaluate", "starter", corpus, *run], ["compare", corpus, "--task", "emotion", *run]]
                commands += [
                    ["tune", corpus, "--task", "emotion", "--trials", 10, *run],
                    ["fit", corpus, "--no-augment", *run],
                ]
                commands += [["export", folder / "run", "-o", folder / "m.onnx"], ["report", folder / "run"]]
            for command in commands:
                with scratch() as cache:
                    cold, warm = (whole_process([*CLI, *command], cache=cache)[0] for _ in range(2))
                print(f"  {command[0]:10}cold {cold:6.2f} s  warm {warm:6.2f} s", flush=True)


if __name__ == "__main__":
    main([features, extract, whisper, comparison, start_up, detect, folder, fit, tuning, sweep])
