"""A run in one paragraph, with its citations, to paste into a paper."""

from ..support.errors import listed
from .tables import Record

SOURCES = {
    "Archetti et al., 2008": "F. Archetti, G. Arosio, E. Fersini and E. Messina. Audio-based emotion recognition for "
    "advanced automatic retrieval in judicial domain. ICT4Justice, CEUR Workshop Proceedings 463, 2008.",
    "Suykens and Vandewalle, 1999": "J. A. K. Suykens and J. Vandewalle. Least squares support vector machine "
    "classifiers. Neural Processing Letters 9, 1999.",
    "Pedregosa et al., 2011": "F. Pedregosa et al. Scikit-learn: machine learning in Python. JMLR 12, 2011.",
    "Eyben et al., 2010": "F. Eyben, M. Wöllmer and B. Schuller. openSMILE: the Munich versatile and fast "
    "open-source audio feature extractor. ACM Multimedia, 2010.",
    "Eyben et al., 2016": "F. Eyben et al. The Geneva minimalistic acoustic parameter set (GeMAPS) for voice research "
    "and affective computing. IEEE Transactions on Affective Computing 7, 2016.",
    "Schuller et al., 2016": "B. Schuller et al. The INTERSPEECH 2016 computational paralinguistics challenge. "
    "Interspeech, 2016.",
    "Radford et al., 2023": "A. Radford et al. Robust speech recognition via large-scale weak supervision. ICML, 2023.",
    "Baevski et al., 2020": "A. Baevski, H. Zhou, A. Mohamed and M. Auli. wav2vec 2.0: a framework for "
    "self-supervised learning of speech representations. NeurIPS, 2020.",
    "Akiba et al., 2019": "T. Akiba et al. Optuna: a next-generation hyperparameter optimization framework. KDD, 2019.",
    "Rubin, 1981": "D. B. Rubin. The Bayesian bootstrap. The Annals of Statistics 9, 1981.",
}
_FEATURES = {
    "classic": "240 statistics of pitch, formants, energy and MFCCs (Archetti et al., 2008)",
    "extended": "885 prosodic, spectral and voice-quality statistics, extending an earlier set (Archetti et al., 2008)",
    "egemaps": "eGeMAPS (Eyben et al., 2016) from openSMILE (Eyben et al., 2010)",
    "compare": "ComParE (Schuller et al., 2016) from openSMILE (Eyben et al., 2010)",
    "emobase": "the emobase set of openSMILE (Eyben et al., 2010)",
    "is09": "the IS09 set of openSMILE (Eyben et al., 2010)",
}
_OUR_SVMS = "least-squares SVM (Suykens and Vandewalle, 1999) on landmark vectors"
_MODELS = {
    "cascade": f"a cascade (Archetti et al., 2008) in which each decision is a {_OUR_SVMS}",
    "flat": f"one {_OUR_SVMS}",
    "svc": "the SVC of scikit-learn (Pedregosa et al., 2011) with an RBF kernel",
    "cascade-paper": f"a cascade with hard decisions (Archetti et al., 2008), each a {_OUR_SVMS}",
    "knn": "nearest neighbours (Pedregosa et al., 2011)",
    "bayes": "naive Bayes (Pedregosa et al., 2011)",
    "forest": "a random forest (Pedregosa et al., 2011)",
}


def methods(record: Record) -> tuple[str, list[str]]:
    """The paragraph and its references."""
    results, corpus, settings = record["results"], record["corpus"], record["settings"]
    features = dict.fromkeys(_describe_features(result["features"]) for result in results)
    models = dict.fromkeys(_MODELS.get(result["model"], f"its model {result['model']}") for result in results)
    window_s = settings["task"].get("window", {}).get("seconds")
    has_copies = settings["augment"] and settings["task"].get("augment", {}).get("copies")
    corrected_for = max((pair.get("corrected_for", 0) for pair in record["pairs"]), default=0)
    has_intervals = any(result["intervals"]["uar"] for result in results)
    unit = corpus.get("unit", "speaker")
    sentences = {
        f"We used voxcascade {record['versions'].get('voxcascade', '')} on {listed(corpus['corpora'])}: "
        f"{corpus['rows']} labelled clips in {len(record['classes'])} classes.": True,
        f"{f'Windows of {window_s:g} s' if window_s else 'Whole clips'} were described by {'; '.join(features)}.": True,
        f"They were classified by {'; '.join(models)}.": True,
        "Training windows, and only those, were augmented with altered copies.": has_copies and _trains(record),
        f"The protocol was: {record['protocol']}.": True,
        "Settings were searched with Optuna (Akiba et al., 2019).": settings["trials"],
        "Scaling and calibration were fitted on the training data alone.": _trains(record)
        and not settings["normalise_speakers"],
        "We report unweighted average recall (UAR) on the pooled held-out predictions.": True,
        f"The 95% intervals come from a Bayesian bootstrap (Rubin, 1981) over {unit}s.": has_intervals,
        f"Those of the {corrected_for} main differences are widened by Bonferroni's rule.": has_intervals
        and corrected_for > 1,
        **{f"The result is no estimate for unseen speakers: {mark}.": True for mark in record["marks"]},
        "Acted anger stands in for violence.": corpus["anger_as_violence"],
    }
    paragraph = " ".join(sentence for sentence, applies in sentences.items() if applies)
    return paragraph, sorted(source for short, source in SOURCES.items() if short in paragraph)


def _trains(record: Record) -> bool:
    return record["kind"] in ("fit", "compare") and "adaptation" not in record


def _describe_features(name: str) -> str:
    kind, _, source = name.partition(":")
    if kind == "embedding":
        family = {"whisper": " (Radford et al., 2023)", "wav2vec": " (Baevski et al., 2020)"}
        citation = "".join(own for word, own in family.items() if word in source.lower())
        return f"the hidden states of {source}{citation}, averaged over time"
    return "our own features" if kind == "columns" else _FEATURES.get(name, f"{name} spectrograms")
