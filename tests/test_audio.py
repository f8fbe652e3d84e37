import weakref
from itertools import islice

import av
import numpy as np
import pytest
import soundfile
from conftest import RATE, write
from hypothesis import given
from hypothesis import strategies as st

from voxcascade.audio.decoding import BLOCK_VALUES, Recording
from voxcascade.audio.finding import find_audio
from voxcascade.audio.windows import Windower, pool
from voxcascade.configs import VoxError
from voxcascade.corpora import read_audio


def tone(rate=RATE, seconds=1, hz=440):
    return (0.5 * np.sin(2 * np.pi * hz * np.arange(int(rate * seconds)) / rate)).astype("f")


def assert_is_tone(sound, *, seconds=1, slack=0.001):
    assert len(sound) / RATE == pytest.approx(seconds, abs=slack)
    assert abs(np.fft.rfft(sound[1600:14400], RATE)).argmax() == 440
    assert sound[1600:14400].std() == pytest.approx(0.5 / 2**0.5, rel=0.07)


@pytest.mark.parametrize(
    ("name", "form", "subtype", "rate"),
    [("a.wav", "WAV", subtype, 22_050) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")]
    + [("a.WAV", "WAV", "ULAW", 8000), ("a.wav", "WAVEX", "PCM_24", 192_000), ("a.wav", "RF64", "PCM_16", 48_000)]
    + [("音声 é.Flac", "FLAC", "PCM_16", 44_100), ("a.ogg", "OGG", "VORBIS", 44_100), ("a.opus", "OGG", "OPUS", 48_000)]
    + [("a.mp3", "MP3", "MPEG_LAYER_III", 44_100)],
)
def test_every_format_gives_the_same_tone(tmp_path, name, form, subtype, rate):
    write(tmp_path / name, np.column_stack([tone(rate)] * 2), rate, format=form, subtype=subtype)
    assert_is_tone(read_audio(*find_audio(tmp_path)))


@pytest.mark.parametrize("name", ["a.m4a", "video.mp4"])
def test_aac_and_the_sound_of_a_video(tmp_path, name):
    with av.open(tmp_path / name, "w") as output:
        picture = output.add_stream("mpeg4", rate=5, width=16, height=16) if "video" in name else None
        stream = output.add_stream("aac", rate=48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(48_000)[None], format="fltp", layout="mono")
        frame.sample_rate = 48_000
        if picture:
            output.mux(picture.encode(av.VideoFrame(16, 16, "yuv420p")) + picture.encode(None))
        output.mux(stream.encode(frame) + stream.encode(None))
    assert_is_tone(read_audio(tmp_path / name), slack=0.05)


def test_a_tag_that_is_not_utf8_does_not_matter(tmp_path):
    path = write(tmp_path / "a.mp3", tone(), format="MP3", subtype="MPEG_LAYER_III")
    path.write_bytes(path.read_bytes() + b"TAG" + "Straße".encode("cp1252").ljust(125, b"\0"))
    assert_is_tone(read_audio(path))


def test_channels_are_mixed_or_chosen(tmp_path):
    path = write(tmp_path / "a.wav", np.column_stack([0 * tone(), tone(), 0 * tone(), 0 * tone()]), subtype="FLOAT")
    np.testing.assert_allclose(read_audio(path), tone() / 4)
    np.testing.assert_allclose(read_audio(path, channel=2), tone())
    with pytest.raises(VoxError, match="no channel 5"):
        read_audio(path, channel=5)


@pytest.mark.parametrize("stated", [0, 4000, 0xFFFFFFFF - 36])
def test_a_wav_whose_header_was_never_finished_is_read_whole(tmp_path, stated):
    path = write(tmp_path / "a.wav", tone())
    whole, raw = read_audio(path), bytearray(path.read_bytes())
    raw[4:8], raw[40:44] = (stated + 36).to_bytes(4, "little"), stated.to_bytes(4, "little")
    path.write_bytes(raw)
    np.testing.assert_array_equal(read_audio(path), whole)


def test_bad_files_are_named_with_the_cause(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.wav").write_text("not sound\n" * 50)
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile good.wav\n")
    write(tmp_path / "good.wav")
    write(tmp_path / "header.wav", np.zeros(0))
    write(tmp_path / "nan.wav", np.full(99, np.nan), subtype="FLOAT")
    write(tmp_path / "slow.wav", tone(), 10)
    write(tmp_path / "wide.wav", np.zeros((9, 65)))
    causes = {
        "empty.wav": "is empty",
        "text.wav": "not audio",
        "list.mp4": "not audio",
        "header.wav": "no audio",
        "nan.wav": "NaN",
    }
    for name, cause in (causes | {"slow.wav": "sample rate", "wide.wav": "65 channels"}).items():
        with pytest.raises(VoxError, match=f"{name}: .*{cause}"):
            read_audio(tmp_path / name)


def test_hidden_files_and_link_loops_are_passed_over(tmp_path):
    wanted = write(tmp_path / "a" / "b.wav")
    (tmp_path / "a" / "._b.wav").write_bytes(b"\0\5\26\7")
    write(tmp_path / "__MACOSX" / "c.wav")
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    assert find_audio(tmp_path) == [wanted]


def test_a_long_file_read_in_blocks_equals_the_file(tmp_path):
    path = write(tmp_path / "a.wav", np.random.default_rng(0).normal(0, 0.1, 70 * RATE))
    whole = soundfile.read(path, dtype="float32")[0]
    np.testing.assert_array_equal(read_audio(path), whole)
    np.testing.assert_array_equal(read_audio(path, start_s=30, most_s=5), whole[30 * RATE : 35 * RATE])


@given(total=st.integers(0, 200), length=st.integers(1, 40), hop=st.integers(1, 40), cuts=st.lists(st.integers(0, 200)))
def test_windows_follow_the_rule_however_the_audio_arrives(total, length, hop, cuts):
    hop, sound = min(hop, length), np.arange(total)
    starts = sorted({*range(0, total - length + 1, hop), max(total - length, 0)}) if total else []
    windower = Windower(length, hop)
    found = [window for chunk in np.split(sound, sorted(cuts)) for window in windower.feed(chunk)] + windower.finish()
    assert [(start, list(window)) for start, window in found] == [
        (start, list(sound[start : start + length])) for start in starts
    ]


def test_a_vote_can_differ_from_the_mean():
    p = np.array([[0.6, 0.4], [0.6, 0.4], [0, 1]])
    assert (pool(p, "mean").argmax(), pool(p, "vote").argmax()) == (1, 0)


def test_blocks_that_were_heard_are_let_go(tmp_path):
    path = write(tmp_path / "long.wav", np.ones(12 * BLOCK_VALUES, "i2"))
    blocks = Recording(path).blocks(RATE)
    heard = [weakref.ref(block) for block in islice(blocks, 10)]
    assert sum(block() is not None for block in heard) <= 3
    blocks.close()
