import csv
import functools
import hashlib
import http.server
import json
import threading
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from conftest import RATE, cli, speech, write
from hypothesis import given
from hypothesis import strategies as st

from voxcascade.configs import VoxError, load_task
from voxcascade.corpora import read_corpus, sheets, times
from voxcascade.corpora.download import fetch_emodb
from voxcascade.corpora.labels import assign_classes, layer_labels, settle_timeline
from voxcascade.support.text import as_text, from_text

VIOLENCE = load_task("violence")
CLEAN = "file,start,end,speaker,gender,label\nä.wav,1.5,62.5,03,female,anger\nb/c.wav,0,2,10,male,non_violent\n"


def meaning(source, **options):
    rows, _ = assign_classes(settle_timeline(read_corpus(source, **options), VIOLENCE), VIOLENCE)
    layers = layer_labels(rows, VIOLENCE.layers)
    return (
        pd.concat([rows[["path", "start", "end", "speaker", "class"]], layers], axis=1).fillna(-1).to_numpy().tolist()
    )


def saved(folder, text, name="m.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


def test_a_clean_manifest(tmp_path):
    assert meaning(saved(tmp_path, CLEAN)) == [
        [str(tmp_path / "ä.wav"), 1.5, 62.5, "03", "violent", "female", "excited"],
        [str(tmp_path / "b/c.wav"), 0, 2, "10", "non_violent", "male", -1],
    ]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN.replace(",", ";").replace(".5", ",5"), "cp1252"),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n"), "utf-16"),
        (CLEAN.replace("\n", "\r"), "utf-8-sig"),
        ("Rides, week 3,,,,\n\n" + CLEAN.replace("\n", "\n,,,,,\n"), "utf-8"),
        ("sep=;\n" + CLEAN.replace(",", " ; "), "utf-8"),
        (CLEAN.replace("file,start,end,speaker,gender", "File Name,Start (s),END,Speaker ID,Sex"), "utf-8"),
        (
            CLEAN.replace("female", "F")
            .replace("male", "M")
            .replace("anger", "Angry")
            .replace("non_violent", "Non-Violent"),
            "utf-8",
        ),
        (CLEAN.replace("62.5", "1:02.5").replace("1.5", "00:00:01.500").replace("b/c", "b\\c"), "utf-8"),
    ],
)
def test_a_manifest_as_people_save_it_means_the_same(tmp_path, text, encoding):
    assert meaning(saved(tmp_path, text, "other.csv", encoding)) == meaning(saved(tmp_path, CLEAN))


def test_xlsx_parquet_and_mapped_columns_mean_the_same(tmp_path):
    clean = saved(tmp_path, CLEAN)
    frame = pd.read_csv(clean, dtype={"speaker": str})
    frame.to_parquet(tmp_path / "m.parquet")
    book = openpyxl.Workbook()
    page = book.create_sheet("labels")
    for row in (["A title"], [], list(frame), *frame.to_numpy().tolist()):
        page.append(row)
    book.save(tmp_path / "m.xlsx")
    renamed = saved(tmp_path, CLEAN.replace("file", "take").replace("label", "verdict"), "r.csv")
    assert meaning(tmp_path / "m.xlsx") == meaning(tmp_path / "m.parquet") == meaning(clean)
    assert meaning(renamed, columns={"file": "take", "label": "Verdict"}) == meaning(clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("file,", "take,"), 'no "file" column'),
        (CLEAN.replace("label", "note"), "has no labels"),
        (CLEAN.replace("62.5", "1"), r'row 2: "end" \(1 s\) is before "start" \(1.5 s\)'),
        (CLEAN.replace("62.5", "soon"), 'row 2, "end": "soon" is not a time'),
        (CLEAN.replace("62.5", '"1,234"'), "could be 1.234 or 1234"),
        (CLEAN.replace("1.5", "1,5"), "row 2: has more cells"),
        (CLEAN.replace("anger", "grumpy"), 'row 2: .*label "grumpy"'),
        (CLEAN.replace("female", "girl"), 'row 2: gender "girl"'),
        (CLEAN.replace("gender", "label"), "two columns"),
        ("file,label\n", "no rows"),
        ("", "empty"),
    ],
)
def test_a_faulty_manifest_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(VoxError, match=message):
        meaning(saved(tmp_path, text))


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_ROWS", 1)
    with pytest.raises(VoxError, match="limit"):
        read_corpus(saved(tmp_path, CLEAN))


@given(st.integers(0, 10**8))
def test_every_spelling_of_a_time_agrees(ms):
    spellings = [f"{ms / 1000}", f"{ms / 1000:.3f} s".replace(".", ","), f"{ms // 60_000}:{ms % 60_000 / 1000:06.3f}"]
    spellings.append(f"{ms // 3_600_000}:{ms // 60_000 % 60:02}:{ms % 60_000 / 1000:06.3f}")
    spellings.append(f"{ms / 1000:,.3f}")
    assert [times.parse_seconds(text, where="", decimal_comma=True) for text in spellings] == pytest.approx(
        [ms / 1000] * 5
    )


@given(
    st.lists(st.text('ab,;|"\t é=語', min_size=1).map(lambda text: f"x{text}x"), min_size=1), st.sampled_from(",;\t|")
)
def test_any_cell_survives_any_separator(tmp_path_factory, speakers, separator):
    path = tmp_path_factory.mktemp("m") / "m.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("file", "speaker"), *(("a.wav", name) for name in speakers)])
    assert read_corpus(path)["speaker"].tolist() == speakers


@given(st.binary(max_size=200), st.sampled_from(["m.csv", "m.xlsx", "m.parquet", "a.txt", "a.json"]))
def test_arbitrary_bytes_are_read_or_refused_but_never_crash(tmp_path_factory, junk, name):
    folder = tmp_path_factory.mktemp("m")
    (folder / "a.wav").touch()
    start = {"m.csv": b"file,end\n", "a.txt": b"1\t2\tx\n", "a.json": b'{"audio_metadata":'}.get(name, b"")
    (folder / name).write_bytes(start + junk)
    try:
        assert len(read_corpus(folder / name if name[0] == "m" else folder))
    except VoxError as error:
        assert name in str(error)


@given(st.text("='+-@a"))
def test_the_formula_guard_is_safe_and_reversible(cell):
    assert not as_text(cell).startswith(("=", "+", "-", "@"))
    assert from_text(as_text(cell)) == cell


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def test_a_folder_per_class_outranks_file_names_but_keeps_their_speakers(tmp_path):
    touch(tmp_path, "Non-Violent/03a01Wa.wav", "violent/x.MP3")
    assert [row[3:5] for row in meaning(tmp_path)] == [["03", "non_violent"], ["", "violent"]]


@pytest.mark.parametrize("corpus", ["emodb", "ravdess"])
def test_file_names_give_what_the_manifest_says(data, tmp_path, corpus):
    for folder in (data / corpus).glob("*/"):
        (tmp_path / folder.name).symlink_to(folder)
    columns = ["file", "speaker", "gender", "emotion"]
    assert read_corpus(tmp_path)[columns].equals(read_corpus(data / corpus / "manifest.csv")[columns])


def test_crema_d_and_a_ravdess_copy_that_holds_everything_twice(tmp_path):
    touch(tmp_path, "crema/AudioWAV/1001_DFA_ANG_XX.wav", "crema/AudioWAV/1002_IEO_SAD_HI.wav")
    saved(tmp_path / "crema", '"ActorID","Age","Sex"\n1001,51,"Male"\n1002,21,"Female"\n', "VideoDemographics.csv")
    assert [row[3:6] for row in meaning(tmp_path / "crema/AudioWAV")] == [
        ["1001", "violent", "male"],
        ["1002", "non_violent", "female"],
    ]
    touch(tmp_path, "crema/AudioMP3/1001_DFA_ANG_XX.mp3", "crema/VideoFlash/1001_DFA_ANG_XX.flv")
    assert read_corpus(tmp_path / "crema")["file"].str.startswith("AudioWAV").all()
    touch(tmp_path / "r", "Actor_12/03-01-05-02-01-01-12.wav", "all/Actor_12/03-01-05-02-01-01-12.wav")
    assert [row[3:6] for row in meaning(tmp_path / "r")] == [["12", "violent", "female"]]


def test_time_outside_audacity_labels_is_ordinary_unless_ordinary_time_is_marked(tmp_path):
    touch(tmp_path, "a.wav", "b.wav", "failed.wav", "failed.txt")
    saved(tmp_path, "0.000000\t0.000000\tno events\n", "b.txt")
    saved(tmp_path, "5,000000\t9,500000\tViolent\r\n\\\t100\t900\r\n", "a.txt")
    expected = [[0, 5, "non_violent"], [5, 9.5, "violent"], [9.5, -1, "non_violent"], [0, -1, "non_violent"]]
    assert [[*row[1:3], row[4]] for row in meaning(tmp_path)] == expected
    saved(tmp_path, "Monday's ride\nstart;end;label\n1,0;2e0;non violent\n", "b.txt")
    assert [row[1:3] for row in meaning(tmp_path)] == [[5, 9.5], [1, 2]]


def scene(path, events, speakers=()):
    touch(path.parent, path.name + "_center_top_wav_audio_ros.wav")
    entries = [{"event": name, "time_start": start, "time_end": end} for name, start, end in events]
    voices = [
        dict(zip(("actor_id", "gender", "aggressiveness", "time_start", "time_end"), s, strict=True)) for s in speakers
    ]
    path.with_suffix(".json").write_text(
        json.dumps({"audio_metadata": {"scene_activities_noises": entries, "speaker": voices}})
    )


def test_scenes_follow_the_thesiss_table(tmp_path, caplog):
    events = [("talking", 0, 12), ("anomaly_fighting", 6, 9), ("anomaly_uncertain", 12, 15), ("normal_driving", 15, 18)]
    events += [("undefined", 18, 21), ("anomaly_other", 21, 23), ("normal_arguing", 30, 33), ("radio_music", 33, 36.2)]
    scene(tmp_path / "s", events, [(1, "f", "no_agg", 0, 5), (2, "m", "agg_low", 4, 5)])
    assert [[*row[1:3], *row[4:]] for row in meaning(tmp_path)] == [
        [0, 3, "non_violent", "female", "calm"],
        [3, 6, "non_violent", -1, "excited"],
        [6, 9, "violent", -1, "excited"],
        [9, 12, "non_violent", -1, "calm"],
        [21, 23, "violent", -1, -1],
        [30, 33, "non_violent", -1, "excited"],
        [33, 36, "non_violent", -1, "calm"],
    ]
    scene(tmp_path / "t", [("singing", 0, 3), (None, 3, 6), ("singing", 6, 9)])
    scene(tmp_path / "u", [])
    assert len(read_corpus(tmp_path)) == 7
    assert (
        'without an event (1), the unknown event "singing" (2), files without scene_activities_noises (1)'
        in caplog.text
    )


def test_scenes_group_by_top_folder_and_by_shared_actor(tmp_path):
    for name, actor in [("a/1", 1), ("a/2", 2), ("b/1", 3), ("c/1", 4), ("d/1", 1)]:
        scene(tmp_path / name, [("talking", 0, 3)], [(actor, "male", 0, 0, 3)])
    assert read_corpus(tmp_path)["group"].tolist() == ["a", "a", "b", "c", "a"]


def test_emodb_is_downloaded_checked_and_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXCASCADE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with zipfile.ZipFile(tmp_path / "emodb.zip", "w") as archive:
        archive.writestr("emodb/wav/08a01Na.wav", b"second")
        archive.writestr("../../03a01Wa.wav", b"first")
    right = hashlib.sha256(b"firstsecond").hexdigest()
    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/emodb.zip"
        with pytest.raises(VoxError, match="checksum"):
            fetch_emodb(url=url, sha256="0")
        with pytest.raises(VoxError, match="pass its folder"):
            fetch_emodb(url=url + ".gone", sha256=right)
        folder = fetch_emodb(url=url, sha256=right)
        server.shutdown()
    assert fetch_emodb(url=url, sha256=right) == folder
    assert read_corpus("emodb")["emotion"].tolist() == ["anger", "neutral"]


def test_inspect_finds_each_fault(tmp_path):
    write(tmp_path / "violent/loud.wav", (speech() * 30).clip(-1, 1), 8000)
    write(tmp_path / "non_violent/silent.wav", np.zeros(RATE))
    write(tmp_path / "non_violent/a.wav", (speech() * 9000).astype("i2"), 44_100)
    write(tmp_path / "non_violent/b.flac", (speech() * 9000).astype("i2"), 44_100)
    touch(tmp_path, "non_violent/empty.wav")
    found = json.loads(cli("inspect", tmp_path, "--json").stdout)
    named = {fault: [item.replace(f"{tmp_path}/", "") for item in items] for fault, items in found["faults"].items()}
    assert named == {
        "unreadable": ["non_violent/empty.wav: is empty."],
        "silent": ["non_violent/silent.wav"],
        "clipped": ["violent/loud.wav"],
        "duplicate": ["non_violent/a.wav = non_violent/b.flac"],
        "class from one sample rate": ["violent"],
    }
    assert found["hours"] * 3600 == pytest.approx(4 + 1 + 2 * 32_000 / 44_100)
