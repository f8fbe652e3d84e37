"""Times and labels as other tools write them mean the same as our own, or stop the run."""

import json
import unicodedata

import pandas as pd
import pytest
from conftest import cli, speech, write
from test_layouts import VIOLENCE, meaning, saved, touch

from voxcascade.configs import VoxError, load_task
from voxcascade.corpora import read_corpus
from voxcascade.corpora.labels import assign_classes
from voxcascade.datasets.inspection import inspect

FIGHT = [[0, 6.5, "non_violent"], [6.5, 11.5, "violent"], [11.5, -1, "non_violent"]]


def spans(source, **options):
    return [[*row[1:3], row[4]] for row in meaning(source, **options)]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("offset,duration", "6.5,5"),
        ("start,duration", "6.5E+00,5e0"),
        ("end,Length (s)", "11.5,5"),
        ("onset,offset", "6.5,11.5"),
        ("start_seconds,end_seconds", "6.5,11.5"),
        ("startTimeMs,endTimeMs", "6500,11500"),
        ("Start [ms],dur_ms", "6500,5000"),
        ("from,to", "0:06.5,0:11.5"),
        ("tmin,tmax", "6500 ms,11.5 s"),
        ("Begin Time (s),End Time (s),Delta Time (s),Low Freq (Hz)", "6.5,11.5,5,80"),
        ("Begin Time (s),End Time (s),File Offset (s)", "3606.5,3611.5,6.5"),
        ("Begin Time - hh:mm:ss.ms,Begin Time - msec,End Time - ss.msec", "00:00:06.500,6500,11.5"),
        ("start,end,time", "0 days 00:00:06.500000,0 days 00:00:11.5,2024-03-01 12:00"),
    ],
)
def test_the_usual_time_columns(tmp_path, header, cells):
    assert spans(saved(tmp_path, f"file,{header},event_label\na.wav,{cells},violent\n")) == FIGHT


@pytest.mark.parametrize("header", ["t1,t2", "offset,x", "start_sample,end_sample", "timestamp,x", "start,onset"])
def test_a_column_that_looks_like_a_time_is_used_or_stops_the_run(tmp_path, header):
    path = saved(tmp_path, f"file,{header},label\na.wav,6.5,11.5,violent\n")
    with pytest.raises(VoxError, match="--column"):
        read_corpus(path)
    assert spans(path, columns=dict(zip(("start", "end"), header.split(","), strict=True))) == FIGHT
    assert spans(path, columns={"ignore": header.replace("start,", "")})[-1][1:] == [-1, "violent"]


def test_an_event_table_leaves_the_rest_ordinary_unless_it_marks_ordinary_time(tmp_path):
    table = "filename\tonset\toffset\tevent_label\na.wav\t6.5\t11.5\tviolent\n"
    assert spans(saved(tmp_path, table + "b.wav\t\t\t\n")) == [*FIGHT, [0, -1, "non_violent"]]
    assert spans(saved(tmp_path, table + "a.wav\t1\t2\tneutral\n")) == [FIGHT[1], [1, 2, "non_violent"]]


TEXTGRID = """File type = "ooTextFile"
Object class = "TextGrid"

xmin = 0
xmax = 12
tiers? <exists>
size = 2
item []:
    item [1]:
        class = "IntervalTier"
        name = "words"
        xmin = 0
        xmax = 12
        intervals: size = 1
        intervals [1]:
            xmin = 0
            xmax = 12
            text = "grüß ""dich"" doch"
    item [2]:
        class = "IntervalTier"
        name = "mood"
        xmin = 0
        xmax = 12
        intervals: size = 2
        intervals [1]:
            xmin = 0
            xmax = 6.5
            text = ""
        intervals [2]:
            xmin = 6.5
            xmax = 11.5
            text = "violent"
"""
EAF = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="" DATE="2024-01-01T00:00:00+00:00" FORMAT="3.0" VERSION="3.0"
 xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" xsi:noNamespaceSchemaLocation="EAFv3.0.xsd">
<HEADER TIME_UNITS="milliseconds"/>
<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="ts1" TIME_VALUE="6500"/><TIME_SLOT TIME_SLOT_ID="ts2" TIME_VALUE="11500"/></TIME_ORDER>
<TIER LINGUISTIC_TYPE_REF="default-lt" TIER_ID="mood"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="ts1" TIME_SLOT_REF2="ts2">
<ANNOTATION_VALUE>violent</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
</ANNOTATION_DOCUMENT>"""


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.TextGrid", TEXTGRID, "utf-16"),
        ("a.eaf", EAF, "utf-8"),
        ("a.txt", "mood\t\t00:00:06.500\t6500\t00:00:11.500\t11500\t00:00:05.000\t5000\tviolent\n", "utf-8"),
        ("A.TXT", "6.5,11.5,violent\n", "utf-8"),
        ("a.txt", "2.0\t2.0\tdoor\n6.5\t11.5\tviolent\n", "utf-8"),
        ("a.csv", "label;start;end\nviolent;6,5;11,5\n", "cp1252"),
        (
            "a.Table.1.selections.txt",
            "Selection\tBegin Time (s)\tEnd Time (s)\tAnnotation\n1\t6.5\t11.5\tviolent\n",
            "utf-8",
        ),
    ],
)
def test_label_files_beside_a_recording(tmp_path, name, text, encoding):
    saved(touch(tmp_path, "a.wav"), text, name, encoding)
    assert spans(tmp_path) == FIGHT


def test_an_unnamed_label_is_not_ordinary_and_a_negative_start_is_the_beginning(tmp_path):
    saved(touch(tmp_path, "a.wav"), "-0.2\t3\tviolent\n3\t6\t\n", "a.txt")
    assert spans(tmp_path) == [[0, 3, "violent"], [3, 6, ""], [6, -1, "non_violent"]]


@pytest.mark.parametrize("name", ["a.TextGrid", "a.eaf"])
def test_a_damaged_label_file_is_named(tmp_path, name):
    saved(touch(tmp_path, "a.wav"), "<nothing", name)
    with pytest.raises(VoxError, match=name):
        read_corpus(tmp_path)


def test_numbers_as_labels_and_names_in_another_normal_form(tmp_path):
    task = load_task(saved(tmp_path, "ordinary = 0\n[classes]\n0 = [-1]\nup = [1]", "t.toml"))
    touch(tmp_path, on_disk := unicodedata.normalize("NFD", "Gespräch/ü.wav"))
    rows, _ = assign_classes(read_corpus(saved(tmp_path, "file,label\nGespräch/ü.wav,1.0\nb.wav,-1\nc.wav,0\n")), task)
    assert (rows["class"].tolist(), rows["path"][0]) == (["up", "0", "0"], str(tmp_path / on_disk))


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({}, None),
        ({"b.txt": ""}, "no label file"),
        ({"b.txt": "1\t1\tviolent"}, "labels not used"),
        ({"b.txt": "1\t9\tviolent"}, "past the end"),
        ({"c.xyz": "sound?"}, "passed over"),
        ({"a.txt": "hello", "b.txt": "there"}, "label files not read"),
        ({"a.txt": "", "b.txt": ""}, "fit would stop"),
    ],
)
def test_inspect_finds_no_fault_only_if_everything_is_used(tmp_path, files, fault):
    for seed, name in enumerate("ab"):
        write(tmp_path / f"{name}.wav", speech(seconds=4, seed=seed) / 2)
    for name, text in ({"a.txt": "1\t2\tviolent", "b.txt": "0 0 no events"} | files).items():
        saved(tmp_path, text, name)
    found = inspect([str(tmp_path)], VIOLENCE, columns={}, jobs=1, channel=None)["faults"]
    assert fault in found if fault else not found


def test_the_cases_that_users_met(data, tmp_path):
    cases = data.parent / "cases"
    clips = ["antiphase/antiphase.wav", "arecord-s24/s24le.wav", "joined-mp3/joined.mp3", "streamed-flac/piped.flac"]
    verdicts = cli("predict", "starter", *clips, "--json", cwd=cases).stdout.splitlines()
    assert [json.loads(line)["predicted"] for line in verdicts] == ["violent"] * 4
    rides = [
        "antiphase/antiphase.m4a",
        "cut-off-aac/cut.m4a",
        "cut-off-aac/cut.aac",
        "two-tracks/twotracks.mp4",
        "video-gap/gap.mp4",
    ]
    events = pd.DataFrame(map(json.loads, cli("detect", "starter", *rides, "--json", cwd=cases).stdout.splitlines()))
    assert events["file"].tolist() == rides
    assert events["start"].between(6, 10).all()
    clean = spans(cases / "time-columns-duration/ref.csv")
    for table in ("duration/nemo.csv", "duration/startdur.csv", "unknown/seconds.csv", "unknown/elan.tsv"):
        assert spans(cases / f"time-columns-{table}") == clean
    assert spans(cases / "timedelta-times/timedelta.parquet") == spans(cases / "nfd-name/nfd.csv") == clean
    assert spans(cases / "sidecars-unread/elan_side") == spans(cases / "audacity-point-label/aud_point") == FIGHT * 3
    assert read_corpus(cases / "scene-labels")["excitement"].tolist() == ["calm"]
