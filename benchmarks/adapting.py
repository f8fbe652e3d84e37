"""From the starter to one cabin, on the rides. The true labels stand in for the person, and acted anger for violence.

python benchmarks/adapting.py [labelled answers speed]

Each corpus has six rides. The first two or three teach, and the others are scored. Rides of one corpus can share people,
as a car's regular passengers would, and rides of one half share their screams and household sounds.
"""

import logging
from pathlib import Path

import numpy as np
import pandas as pd
import rides as road
import soundfile
from common import CLI, DATA, main, scratch, whole_process

from voxcascade.datasets.extraction import Reading
from voxcascade.edge import load_model
from voxcascade.experiments import evaluate, fit
from voxcascade.experiments.reviewing import review

ANSWERS = 40


def episodes():
    """By corpus, a table that lists only the events."""
    spans = road.rides().query("what in ('anger', 'scream')").assign(file=lambda rows: rows["path"], label="violent")
    return {corpus: own[["file", "start", "end", "label"]] for corpus, own in spans.groupby("corpus", sort=False)}


def parted(rows, teaching):
    first = rows["file"].isin(rows["file"].unique()[:teaching])
    return rows[first], rows[~first]


def errors(model, rows, threshold=None):
    (found,) = evaluate(model, saved(rows), threshold=threshold).events.itertuples()
    return {"misses": found.episodes - found.found, "false alarms": found.false_alarms}


def saved(rows):
    rows.to_csv(path := FOLDER / "labels.csv", index=False)
    return path


def area(model, corpus):
    return evaluate(model, DATA / corpus).metrics["auc"][0]


def show(found):
    table = pd.DataFrame(found).set_index(["corpus", "model"])
    total = table.groupby("model", sort=False)[["misses", "false alarms"]].sum()
    print(
        table.round(3).to_string(), total.assign(fewer=1 - total.sum(axis=1) / total.sum(axis=1)["starter"]), sep="\n"
    )


def labelled():
    """Two rides, labelled throughout."""
    found, before = [], {corpus: area("starter", corpus) for corpus in road.HALVES}
    for corpus, rows in episodes().items():
        taught, others = parted(rows, 2)
        run = fit(saved(taught), start_from="starter")
        change = np.mean([area(run, other) - before[other] for other in road.HALVES if other != corpus])
        found.append({"corpus": corpus, "model": "starter", **errors("starter", others)})
        found.append({"corpus": corpus, "model": "starter at 0.7", **errors("starter", others, 0.7)})
        found.append({"corpus": corpus, "model": "adapted", **errors(run, others), "AUC elsewhere": change})
    show(found)


def answer(truth, path, start, end):
    """As a person who never moves the ends: violent if half of an episode, or 1.5 s of it, is in the stretch."""
    own = truth[truth["file"] == str(path)]
    shared = own["end"].clip(upper=end) - own["start"].clip(lower=start)
    label = "violent" if (shared > ((own["end"] - own["start"]) / 2).clip(upper=1.5)).any() else "non_violent"
    return {"file": str(path), "start": start, "end": end, "label": label, "picked_by": "review"}


def answers():
    """Forty answers about three rides: those that `review` asks for, and stretches of 8 s at random."""
    found, rng = [], np.random.default_rng(0)
    for corpus, rows in episodes().items():
        taught, others = parted(rows, 3)
        paths = [Path(path) for path in taught["file"].unique()]
        page = review(load_model("starter"), paths, count=ANSWERS, answered=None, is_default=True, reading=Reading())
        starts = rng.uniform(0, 60 * road.MINUTES - 8, ANSWERS)
        asked = {
            "review": [(own.recording.path, own.start, own.end) for own, *_ in page.items],
            "random": [(paths[number % 3], start, start + 8) for number, start in enumerate(starts)],
        }
        found.append({"corpus": corpus, "model": "starter", **errors("starter", others)})
        for name, stretches in asked.items():
            run = fit(saved(pd.DataFrame([answer(taught, *own) for own in stretches])), start_from="starter")
            found.append({"corpus": corpus, "model": name, **errors(run, others)})
    show(found)


def speed():
    rows = episodes()["ased"]
    taught = parted(rows, 2)[0]
    for path in taught["file"].unique():
        soundfile.write(FOLDER / Path(path).name, soundfile.read(path, frames=750 * road.RATE)[0], road.RATE)
    taught = taught[taught["end"] < 750].assign(file=lambda own: [Path(path).name for path in own["file"]])
    command = [*CLI, "fit", saved(taught), "--from", "starter", "-o", FOLDER / "run"]
    print("  fit --from on 25 minutes: {:.1f} s, {:.0f} MB".format(*whole_process(command, cache=FOLDER / "cache")))
    with soundfile.SoundFile(long := FOLDER / "long.wav", "w", road.RATE, 1) as file:
        for path in np.resize(road.rides()["path"].unique(), 40):
            file.write(soundfile.read(path, dtype="int16", frames=900 * road.RATE)[0])
    detect, _ = whole_process([*CLI, "detect", "starter", long])
    seconds, megabytes = whole_process([*CLI, "review", "starter", long, "-o", page := FOLDER / "long/review.html"])
    size = page.stat().st_size / 1e6
    print(
        f"  review of ten hours: {seconds / detect:.2f} times detect's time, {megabytes:.0f} MB; a {size:.1f} MB page"
    )


if __name__ == "__main__":
    logging.getLogger("voxcascade").setLevel(logging.ERROR)
    with scratch() as FOLDER:
        main([labelled, answers, speed])
