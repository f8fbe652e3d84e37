"""Scores on unseen speakers, beside openSMILE's sets on the same folds.

python benchmarks/accuracy.py [emotion violence peers tuned protocols]
"""

from common import BABBLE, CAR, EMODB, RAVDESS, main, run_json, show_comparison

CORPORA = {"Emo-DB": EMODB, "RAVDESS": RAVDESS}
IN_A_CAR = f"gain:-20,{CAR}:0,{CAR}:-10,{BABBLE}:10,rate:8000"


def on_both(*options):
    for name, corpus in CORPORA.items():
        show_comparison(name, run_json("compare", corpus, *options))


def emotion():
    on_both("--task", "emotion", "--features", "classic,extended", "--models", "cascade,flat,blend,cascade-paper")
    on_both("--task", "emotion", "--models", "linear,per-gender,knn,bayes,forest,majority")


def violence():
    on_both("--features", "classic,extended", "--models", "cascade,flat", "--conditions", IN_A_CAR)


def peers():
    """Without augmentation, for every set alike: openSMILE would need half an hour for the copies."""
    on_both("--task", "emotion", "--features", "egemaps,compare", "--models", "cascade,flat")
    on_both("--features", "classic,extended,egemaps,compare", "--models", "cascade,flat,cascade-paper", "--no-augment")


def tuned():
    on_both(
        "--task", "emotion", "--features", "classic,extended,egemaps,compare", "--models", "cascade,flat", "--trials", 8
    )


def protocols():
    for options in (["--normalise", "speaker"], ["--split", "random"]):
        on_both("--task", "emotion", "--models", "cascade", *options)


if __name__ == "__main__":
    main([emotion, violence, peers, tuned, protocols])
