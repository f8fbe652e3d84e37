import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from conftest import speech
from sklearn.base import clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from voxcascade.features import FeatureExtractor
from voxcascade.hierarchy import CascadeClassifier
from voxcascade.hierarchy.state import load_state, save_state


def population(count=600, seed=0):
    """Gender, excitement and violence each move their own features. Some violence is calm."""
    rng = np.random.default_rng(seed)
    speaker = rng.integers(12, size=count)
    male, excited = speaker % 2 == 0, rng.random(count) < 0.5
    violent = rng.random(count) < np.where(excited, 0.4, 0.1)
    features = (
        rng.normal(size=(count, 12)) + 1.5 * np.repeat(np.column_stack([male, excited, violent]), 4, axis=1)
    ).astype("f")
    layers = pd.DataFrame(
        {"gender": np.where(male, "male", "female"), "excitement": np.where(excited, "excited", "calm")}, dtype=object
    )
    return features, np.where(violent, "violent", "other"), layers, speaker


X, Y, LAYERS, SPEAKER = population()
NEW_X, NEW_Y, NEW_LAYERS, _ = population(3000, seed=1)
VARIANTS = [
    {},
    {"share": 0.3},
    {"routing": "hard", "share": 0},
    {"blend": 0.5},
    {"kernel": "linear"},
    {"max_landmarks": 30},
]
VARIANTS.append({"layer_params": {"gender": {"kernel": "linear"}, "class": {"C": 1}}, "silent_class": "other"})


def fitted(y=Y, layers=LAYERS, **params):
    return CascadeClassifier(**params).fit(X, y, layers=layers, groups=SPEAKER)


@pytest.mark.parametrize("params", VARIANTS)
def test_every_layer_is_learnt_and_sums_to_one(params):
    outputs = fitted(**params).predict_layers(NEW_X)
    for name, truth in {
        "gender": NEW_LAYERS["gender"] == "male",
        "excitement": NEW_LAYERS["excitement"] == "excited",
        "class": NEW_Y == "violent",
    }.items():
        np.testing.assert_allclose(outputs[name].sum(axis=1), 1)
        assert balanced_accuracy_score(truth, outputs[name].argmax(axis=1)) > 0.86


@pytest.mark.parametrize("params", VARIANTS)
def test_onnx_and_stored_state_give_the_estimators_answers(params, tmp_path):
    model, rows = fitted(**params), np.vstack([NEW_X[:200], np.zeros((1, 12), "f")])
    session = onnxruntime.InferenceSession(skl2onnx.to_onnx(model, X[:1]).SerializeToString())
    label, p, gender, excitement, novelty = session.run(None, {"X": rows})
    expected = model.predict_layers(rows)
    np.testing.assert_allclose(np.hstack([gender, excitement, p]), np.hstack(list(expected.values())), atol=1e-4)
    np.testing.assert_allclose(novelty, model.novelty(rows), atol=1e-4)
    assert list(label) == list(model.predict(rows))
    np.testing.assert_allclose(session.run(None, {"X": rows[5:6]})[1], p[5:6], atol=1e-5)
    save_state(model, tmp_path)
    np.testing.assert_array_equal(load_state(tmp_path).predict_proba(rows), expected["class"])


def test_a_flat_model_ranks_as_kernel_ridge_does_and_scores_as_an_svc():
    model = fitted(layers=None, weighting=0)
    standard, new = ((rows - X.mean(axis=0)) / X.std(axis=0) for rows in (X, NEW_X))
    weight = len(Y) / 2 / pd.Series(Y).map(pd.Series(Y).value_counts())
    ridge = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.3 / 12).fit(
        standard, (Y == "violent") - 0.5, sample_weight=weight
    )
    p = model.predict_proba(NEW_X)
    assert np.corrcoef(np.log(p[:, 1] / p[:, 0]), ridge.predict(new))[0, 1] > 0.99
    svc = SVC(C=10, gamma=0.3 / 12, class_weight="balanced").fit(standard, Y)
    assert roc_auc_score(NEW_Y, p[:, 1]) > roc_auc_score(NEW_Y, svc.decision_function(new)) - 0.01


def test_probabilities_are_near_the_true_posterior_for_equal_classes():
    rng = np.random.default_rng(0)
    y = rng.random(4000) < 0.15
    model = CascadeClassifier(max_landmarks=50).fit(rng.normal(size=(4000, 1)) + 2 * y[:, None], y)
    x = np.linspace(0, 2, 9)
    np.testing.assert_allclose(model.predict_proba(x[:, None])[:, 1], 1 / (1 + np.exp(2 - 2 * x)), atol=0.08)


def test_a_class_under_two_branches_is_the_sum_of_its_leaves():
    model = fitted(layers=LAYERS[["excitement"]])
    outputs = model.predict_layers(NEW_X)
    under = [
        model.predict_layers(NEW_X, given={"excitement": [branch] * len(NEW_X)})["class"]
        for branch in ("calm", "excited")
    ]
    np.testing.assert_allclose(
        outputs["class"], outputs["excitement"][:, :1] * under[0] + outputs["excitement"][:, 1:] * under[1]
    )
    assert (under[0][:, 1] > 0.5).any()


def test_a_wrong_gender_is_survivable():
    wrong = NEW_LAYERS["gender"].map({"male": "female", "female": "male"})
    assert (
        balanced_accuracy_score(
            NEW_Y == "violent", fitted().predict_layers(NEW_X, given={"gender": wrong})["class"].argmax(axis=1)
        )
        > 0.8
    )


def test_leaves_at_different_depths_of_a_deep_tree():
    rng = np.random.default_rng(0)
    y = rng.integers(6, size=600)
    x = np.eye(6)[y] * 5 + rng.normal(size=(600, 6))
    layers = {f"l{depth}": np.where(y < depth, None, np.where(y == depth, "stop", "on")) for depth in range(4)}
    model = CascadeClassifier().fit(x[:400], y[:400], layers={name: column[:400] for name, column in layers.items()})
    assert [node["layer"] for node in model.outline()] == ["l0", "l1", "l2", "l3", "class"]
    np.testing.assert_allclose(model.predict_proba(x).sum(axis=1), 1)
    assert model.score(x[400:], y[400:]) > 0.95


def test_rows_that_lack_one_label_train_the_other_layers():
    part = np.arange(len(Y)) % 3
    layers = LAYERS.assign(gender=LAYERS["gender"].where(part != 0), excitement=LAYERS["excitement"].where(part != 1))
    model = fitted(np.where(part == 2, "", Y), layers)
    assert model.outline()[0]["rows"] == 400
    assert list(model.classes_) == ["other", "violent"]
    assert balanced_accuracy_score(NEW_Y, model.predict(NEW_X)) > 0.86


def test_no_speaker_is_on_both_sides_of_a_calibration_fold():
    folds = pd.Series(fitted().inner_folds_)
    assert folds.nunique() == 4
    assert (folds.groupby(SPEAKER).nunique() == 1).all()


def test_far_rows_are_novel_and_near_ones_are_not():
    model = fitted()
    assert (model.novelty(NEW_X) > 1).mean() < 0.05
    assert (model.novelty(NEW_X + np.resize([6, -6], 12)) > 1).all()


def test_both_estimators_clone_sit_in_a_pipeline_and_convert():
    moods = np.array(["anger", "sadness"] * 12)
    audio = np.stack([speech(mood, 1, seed) for seed, mood in enumerate(moods)])
    pipeline = clone(make_pipeline(FeatureExtractor(), CascadeClassifier(C=3)))
    assert cross_val_score(pipeline, audio, moods, groups=np.arange(24) // 4, cv=GroupKFold(3)).mean() > 0.9
    session = onnxruntime.InferenceSession(skl2onnx.to_onnx(pipeline.fit(audio, moods), audio[:1]).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": audio})[1], pipeline.predict_proba(audio), atol=1e-3)


def test_scattered_background_does_not_blunt_the_sense_of_novelty():
    rng = np.random.default_rng(0)
    violent, background = np.arange(3000) < 1000, np.arange(3000) >= 2000
    features = rng.normal(size=(3000, 6))
    features[:, 0] += np.where(violent, 0.5, -0.5)
    features[background, 1:] = rng.normal([8, 0, 0, 0, 0], [1, 9, 9, 9, 9], (1000, 5))
    model = CascadeClassifier(max_landmarks=300).fit(features, violent, kinds=background, groups=np.arange(3000) % 8)
    assert np.median(model.novelty(rng.normal(size=(300, 6)))) < 1 < model.novelty([[0, -5, 0, 0, 0, 0]])[0]


def lopsided(seed):
    """Ten speakers with one mood each, whose voices differ as much as their moods do."""
    rng = np.random.default_rng(seed)
    speaker = np.repeat(np.arange(10), rng.integers(4, 16, 10))
    mood = rng.permutation(["anger"] * 3 + ["joy"] * 2 + ["calm"] * 5)[speaker]
    male = speaker % 2 == 0
    signs = np.column_stack([male, mood != "calm", mood == "anger"])
    features = rng.normal(size=(len(speaker), 60)) + rng.normal(size=(10, 60))[speaker] + np.repeat(signs, 20, axis=1)
    return features, mood == "anger", {"gender": male, "excitement": mood != "calm"}, speaker


@pytest.mark.parametrize("seed", range(20))
def test_with_one_mood_a_speaker_the_training_anger_reaches_the_threshold(seed):
    features, angry, layers, speaker = lopsided(seed)
    model = CascadeClassifier(gamma=0.6, share=0.5).fit(features, angry, layers=layers, groups=speaker)
    p = model.predict_proba(features)[:, 1]
    assert (p[angry] > 0.82).mean() >= 0.8
    assert p[~angry].max() < 0.5


def test_a_branch_with_one_speaker_is_still_an_answer():
    few = SPEAKER < 3
    model = CascadeClassifier().fit(X[few], Y[few], layers=LAYERS[few], groups=SPEAKER[few])
    assert (
        balanced_accuracy_score(NEW_LAYERS["gender"] == "male", model.predict_layers(NEW_X)["gender"].argmax(1)) > 0.8
    )


def test_centring_on_gender_leaves_a_class_that_comes_with_gender():
    male = (LAYERS["gender"] == "male").to_numpy()
    lopsided = male == (Y == "violent")
    model = CascadeClassifier().fit(X[lopsided], Y[lopsided], layers=LAYERS[lopsided], groups=SPEAKER[lopsided])
    assert abs(model.centres_[:, 8:]).max() < 0.05
    even = fitted().centres_ * fitted().scale_
    np.testing.assert_allclose(even[1] - even[0], np.repeat([1.3, 0, 0], 4), atol=0.35)


def test_many_speakers_can_show_that_nothing_was_learnt():
    shuffled = np.random.default_rng(0).permutation(Y)
    p = CascadeClassifier().fit(X, shuffled, groups=np.arange(len(Y)) // 2).predict_proba(NEW_X)
    assert np.quantile(p.max(axis=1), 0.95) < 0.7


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"share": 7}, "share"),
        ({"C": -1}, "C must"),
        ({"gamma": float("nan")}, "gamma"),
        ({"blend": 2}, "blend"),
        ({"max_landmarks": 0}, "max_landmarks"),
        ({"context": "gneder"}, "gneder"),
        ({"layer_params": {"gneder": {"C": 1}}}, "gneder"),
        ({"layer_params": {"gender": {"c": 1}}}, "'c'"),
        ({"layer_params": {"class": {"kernel": "poly"}}}, "poly"),
    ],
)
def test_a_parameter_out_of_range_or_misspelt_is_refused(params, named):
    with pytest.raises(ValueError, match=named):
        fitted(**params)


@parametrize_with_checks([CascadeClassifier()])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_dict_of_layers_works_in_cross_validation_as_a_data_frame_does():
    def scores(y, layers):
        params = {"layers": layers, "groups": SPEAKER}
        model = CascadeClassifier(max_landmarks=50)
        return cross_val_score(
            model, X, y, groups=SPEAKER, cv=GroupKFold(3), params=params, error_score="raise"
        ).tolist()

    shuffled = np.random.default_rng(0).permutation(len(Y))
    assert scores(pd.Series(Y, shuffled), dict(LAYERS.set_index(shuffled))) == scores(Y, LAYERS)
    assert scores(pd.Series(Y), {name: LAYERS[name].to_numpy() for name in LAYERS}) == scores(Y, LAYERS)
    with pytest.raises(ValueError, match="DataFrame"):
        scores(Y, dict(LAYERS))


def test_a_float64_sample_converts():
    model, rows = fitted(), NEW_X[:20].astype(float)
    session = onnxruntime.InferenceSession(skl2onnx.to_onnx(model, rows[:1]).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": rows})[1], model.predict_proba(rows), atol=1e-4)


def test_a_tree_can_begin_with_the_kind_of_sound_and_ask_gender_of_speech_alone(tmp_path):
    def with_sounds(x, y, layers):
        kind = np.array(["speech", "speech", "scream", "other"])[np.arange(len(y)) % 4]
        x = np.c_[x, 4 * (kind[:, None] == ["scream", "other"]) + x[::-1, :2]].astype("f")
        y = np.where(kind == "speech", y, np.where(kind == "scream", "violent", "other"))
        return (
            x,
            y,
            {"kind": kind, "gender": layers["gender"], "excitement": layers["excitement"].where(kind == "speech")},
        )

    (x, y, layers), (new_x, new_y, _) = with_sounds(X, Y, LAYERS), with_sounds(NEW_X, NEW_Y, NEW_LAYERS)
    model = CascadeClassifier(share=0.5).fit(x, y, layers=layers, groups=SPEAKER)
    assert [(node["layer"], node["path"], node["rows"]) for node in model.outline()[:3]] == [
        ("kind", {}, 600),
        ("gender", {"kind": "speech"}, 300),
        ("excitement", {"kind": "speech"}, 300),
    ]
    assert balanced_accuracy_score(new_y, model.predict(new_x)) > 0.88
    as_man, as_woman = (model.predict_layers(new_x, given={"gender": [g] * len(new_x)}) for g in ("male", "female"))
    np.testing.assert_allclose(as_man["kind"], as_woman["kind"])
    session = onnxruntime.InferenceSession(skl2onnx.to_onnx(model, x[:1]).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": new_x[:99]})[1], model.predict_proba(new_x[:99]), atol=1e-4)
    save_state(model, tmp_path)
    np.testing.assert_array_equal(load_state(tmp_path).predict_proba(new_x), model.predict_proba(new_x))
