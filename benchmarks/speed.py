"""Our time beside a peer's, in the same run. Needs the opensmile and cnn extras, and an idle machine.

python benchmarks/speed.py [features comparison start_up verdict detect fit tuning sweep]
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import soundfile
from common import CLI, EMODB, RAVDESS, main, manifest, run_json, scratch, seconds_each, whole_process
from threadpoolctl import threadpool_limits

from voxcascade.corpora import read_audio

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

    windows = list(np.concatenate(clips_of(EMODB, 7))[: 60 * 48_000].reshape(60, -1))
    cases = {"3 s windows": windows, "Emo-DB clips": clips_of(EMODB, 7), "RAVDESS clips": clips_of(RAVDESS, 23)}
    cases |= {"1 s windows": [window[:16_000] for window in windows], "30 s clips": list(np.reshape(windows, (6, -1)))}
    for case, clips in cases.items():
        peers = {name: seconds_each(smile(name), clips, repeats=2) for name in ("eGeMAPSv02", "IS09", "ComParE_2016")}
        for task in ("emotion", "violence"):
            for name, rivals in (("classic", ["eGeMAPSv02", "IS09"]), ("extended", ["ComParE_2016"])):
                ours = seconds_each(vector_features(name, load_task(task).front_end.model_dump()), clips, repeats=7)
                ratios = ", ".join(
                    f"{peers[rival] / ours:.1f}x {rival} ({1000 * peers[rival]:.1f} ms)" for rival in rivals
                )
                print(f"  {case:14}{name:9}{task:9}{1000 * ours:6.2f} ms  {ratios}")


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


def models(folder):
    run_json("fit", EMODB, output=folder / "classic")
    return {"classic": folder / "classic", "starter": "starter"}


def verdict():
    """One thread. MobileNet's time leaves out its spectrogram; ours includes the front end."""
    from voxcascade.edge import load_model
    from voxcascade.reference.catalogue import Training
    from voxcascade.reference.classifier import NetworkClassifier
    from voxcascade.support.runtime import open_session

    values = np.random.default_rng(0).normal(size=(8, 40, 94)).astype("f")
    network = NetworkClassifier("mobilenet", "mfcc", Training(1, thesis_image=True)).fit(
        values, np.arange(8) % 2, groups=np.arange(8) // 2
    )
    graph = network.to_onnx().SerializeToString()
    session, windows = open_session(graph), list(np.concatenate(clips_of(RAVDESS, 11))[: 60 * 48_000].reshape(60, -1))
    peer = seconds_each(lambda x: session.run(None, {"spectrogram": x[None]}), list(values) * 5)
    print(f"  MobileNet, thesis image 254x254: {1000 * peer:.2f} ms, {len(graph) / 1e6:.0f} MB")
    with scratch() as folder:
        for name, source in models(folder).items():
            model = load_model(source)
            ours = seconds_each(model, windows, repeats=7)
            print(f"  {name}: {1000 * ours:.2f} ms, 1/{peer / ours:.1f} of it, {len(model.graph) / 1e3:.0f} kB")


def detect():
    sound = np.concatenate(clips_of(RAVDESS, 1))
    peer = 1 / seconds_each(smile("eGeMAPSv02"), list(sound[: 30 * 48_000].reshape(30, -1)))
    with scratch() as folder:
        trained = models(folder)
        for hours in (1, 10):
            with soundfile.SoundFile(path := folder / "long.wav", "w", 16_000, 1) as file:
                for hour in range(hours):
                    file.write(np.resize(np.roll(sound, 777 * hour), 3600 * 16_000))
            for name, source in trained.items():
                seconds, megabytes = whole_process([*CLI, "detect", source, path, "--jobs", 1])
                print(
                    f"  {name}, {hours} h: {3600 * hours / seconds:.0f}x real time on a core (eGeMAPS {peer:.0f}x), {megabytes:.0f} MB",
                    flush=True,
                )


def fit():
    for name, arguments in (("fit --hierarchical", ["fit", EMODB, "--hierarchical"]), ("demo", ["demo"])):
        with scratch() as folder:
            print(
                f"  {name}, empty cache: {whole_process([*CLI, *arguments, '-o', folder / 'run'], cache=folder / 'cache')[0]:.1f} s"
            )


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
    main([features, comparison, start_up, verdict, detect, fit, tuning, sweep])
