import pandas as pd
import pytest

from voxcascade.configs import VoxError, load_task
from voxcascade.corpora.labels import assign_classes, layer_labels
from voxcascade.corpora.table import join_tables


def task_from(tmp_path, text, encoding="utf-8"):
    (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
    return load_task(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[window]\nsecnds = 3", "window.secnds: no such key"),
        ("[window]\nseconds = -1", "window.seconds"),
        ("[window]\nseconds = 1\nhop_s = 2", "window.hop_s"),
        ('classes = ["a", "b"]\nordinary = "c"', 'ordinary: "c"'),
        ('[classes]\na = ["x"]\nb = ["X"]', 'classes.b: "X" is already under "a"'),
        (
            'classes = ["a", "b"]\n[[layers]]\nname = "l"\nbranches = {x = ["a"], y = ["bb"]}',
            'layers.0.branches.y: "bb"',
        ),
        ('[[layers]]\nname = "speaker"\nbranches = ["a", "b"]', "layers.0.name"),
        ("[svm.layers.mood]\nC = 1", "svm.layers.mood"),
        ('[[layers]]\nname = "l"\nbranches = ["a", "b"]\n' * 17, "at most 16"),
        ('extends = "starter"\n[events.kinds]\nanger = {}\nbang = {layer = "sound"}', 'has no branch "bang"'),
        ('extends = "violence"\n[augment]\nscreams = 100', "augment.screams"),
        ('extends = "nothing"', "extends"),
        ("classes = [", "not valid TOML"),
    ],
)
def test_a_mistake_is_reported_by_key(tmp_path, text, message):
    with pytest.raises(VoxError, match=message):
        task_from(tmp_path, text)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_task_extends_a_preset_however_it_is_saved(tmp_path, encoding):
    task = task_from(tmp_path, 'extends = "violence"\r\n[classes]\r\nviolent = ["anger", "Gebrüll"]\r\n', encoding)
    assert (task.name, task.window.seconds, task.class_of()["gebrüll"], task.class_of()["fear"]) == (
        "mine",
        3,
        "violent",
        "non_violent",
    )


def test_the_presets_map_acted_emotions_as_stated():
    emotions = ["anger", "happiness", "fear", "disgust", "surprise", "neutral", "calm", "boredom", "sadness"]
    rows, task = join_tables([pd.DataFrame({"emotion": emotions, "path": emotions})]), load_task("violence")
    rows, _ = assign_classes(rows, task)
    assert rows["class"].tolist() == ["violent"] + ["non_violent"] * 8
    assert layer_labels(rows, task.layers)["excitement"].tolist() == ["excited"] * 5 + ["calm"] * 4
    assert layer_labels(rows, load_task("emotion").paper_layers)["excitement"].eq("calm").tolist() == [
        e == "neutral" for e in emotions
    ]


def test_a_stated_branch_outranks_the_labels_own():
    rows = join_tables([pd.DataFrame({"path": ["a", "b"], "label": "anger", "excitement": ["Calm", ""]})])
    task = load_task("violence")
    assert layer_labels(assign_classes(rows, task)[0], task.layers)["excitement"].tolist() == ["calm", "excited"]
