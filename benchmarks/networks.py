"""The CNN references. Folds and epochs are cut down to what two cores can do in about an hour.

python benchmarks/networks.py [candidates violence inputs crowd scales grid]
"""

import itertools
import time

import numpy as np
import pandas as pd
import soundfile
from common import CAR, EMODB, ESC10, RAVDESS, ROOT, main, manifest, run_json, scratch, show_comparison

from voxcascade.audio import voices
from voxcascade.audio.windows import Windower, level_db
from voxcascade.corpora import read_audio
from voxcascade.features.spectrograms import THESIS_KINDS, Spectrogram

ESC10_TASK = ROOT / "examples/esc10.toml"


def compare_in_folds(corpus, folds, *options):
    """Speakers are dealt into fewer folds than usual, the same for every model."""
    rows = manifest(corpus)
    speakers = rows.drop_duplicates("speaker").sort_values(["gender", "speaker"])["speaker"]
    with scratch() as folder:
        rows.assign(fold=rows["speaker"].map({name: n % folds + 1 for n, name in enumerate(speakers)})).to_csv(
            folder / "m.csv", index=False
        )
        return run_json("compare", folder / "m.csv", *options)


def candidates():
    for start in ("--pretrained", "--no-pretrained"):
        options = ["--models", "resnet18:mel", start, "--epochs", 20, "--conditions", f"{CAR}:0"]
        show_comparison(f"Emo-DB, 20 epochs, {start}", compare_in_folds(EMODB, 5, *options))


def violence():
    for name, corpus, folds, epochs in (("Emo-DB", EMODB, 5, 20), ("RAVDESS", RAVDESS, 2, 15)):
        options = ["--models", "cascade,flat,cnn,mobilenet:mfcc", "--epochs", epochs, "--conditions", f"{CAR}:0"]
        show_comparison(f"{name}, {epochs} epochs", compare_in_folds(corpus, folds, *options))


def inputs():
    models = ",".join(f"mobilenet:{kind}" for kind in THESIS_KINDS)
    show_comparison(
        "Emo-DB, 15 epochs, no augmentation",
        compare_in_folds(EMODB, 3, "--models", models, "--epochs", 15, "--no-augment"),
    )


def crowd():
    record = run_json("compare", ESC10, "--task", ESC10_TASK, "--models", "cascade,mobilenetv3:mel", "--epochs", 2)
    show_comparison("ESC-10, 2 epochs", record)


def scales():
    """One split only: the official fold 5 is tested. Then the same blocks are split at random."""
    rows, options = manifest(ESC10), ["--task", ESC10_TASK, "--epochs", 1, "--models"]

    def split(folder, rows, tested, models):
        rows[~tested].to_csv(folder / "train.csv", index=False)
        rows[tested].to_csv(folder / "test.csv", index=False)
        for result in run_json("compare", folder / "train.csv", "--test", folder / "test.csv", *options, models)[
            "results"
        ]:
            print(
                f"  {result['model']:18} clips {100 * result['clips']['accuracy']:.1f}  blocks {100 * result['windows']['accuracy']:.1f}",
                flush=True,
            )

    with scratch() as folder:
        print("clip-disjoint")
        split(
            folder,
            rows,
            rows["fold"] == "5",
            ",".join(f"mobilenetv3:{scale}" for scale in ("mel", "erb", "bark", "log")),
        )
        # voxcascade never splits a recording, so each block has to be passed off as a recording of its own.
        blocks = {}
        for row in rows.itertuples():
            for first, block in Windower(44_100, 11_025).cut(read_audio(row.file, rate=44_100)):
                if level_db(block) >= -60:
                    soundfile.write(path := folder / f"{row.Index}_{first}.wav", block, 44_100, "FLOAT")
                    blocks.setdefault(block.tobytes()[:4000], {"file": path, "label": row.label})
        print("block-random, which leaks")
        split(
            folder, pd.DataFrame(blocks.values()), np.random.default_rng(0).random(len(blocks)) < 0.2, "mobilenetv3:mel"
        )


def grid():
    """Every network on every input trains and predicts. One short epoch on synthetic voices proves no more."""
    from voxcascade.reference.catalogue import ARCHITECTURES, Training
    from voxcascade.reference.classifier import NetworkClassifier

    rng, moods = np.random.default_rng(0), np.array(["anger", "sadness"] * 6)
    clips = [voices.utterance(rng, f0_hz=130, tract=1, mood=mood, seconds=1) for mood in moods]
    cells = [(*pair, False) for pair in itertools.product(ARCHITECTURES, (*THESIS_KINDS, "bark"))]
    for architecture, kind, image in cells + [(name, "mfcc", True) for name in ("mobilenet", "resnet18", "vgg16")]:
        values, started = (
            np.stack([Spectrogram(kind, 1 if kind == "bark" else 3)(clip) for clip in clips]),
            time.perf_counter(),
        )
        model = NetworkClassifier(architecture, kind, Training(1, False, thesis_image=image)).fit(
            values,
            moods,
            groups=np.arange(12) // 2,
            sample_weight=np.ones(12),
            is_copy=np.zeros(12, bool),
            is_dev=np.zeros(12, bool),
        )
        np.testing.assert_allclose(model.predict_proba(values[:4]).sum(axis=1), 1, atol=1e-5)
        weights = sum(parameter.numel() for parameter in model.network_.parameters())
        print(
            f"  {architecture + ':' + kind:20}{model.input_form:22}{weights / 1e6:5.1f} M weights  {time.perf_counter() - started:.1f} s",
            flush=True,
        )


if __name__ == "__main__":
    main([candidates, violence, inputs, crowd, scales, grid])
