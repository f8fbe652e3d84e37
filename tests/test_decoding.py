"""We hear what a player plays, at the time that it shows. The ffmpeg program is the oracle."""

import io
import shutil
import subprocess

import numpy as np
import pytest
import soundfile
from conftest import RATE, speech, write
from hypothesis import given
from hypothesis import strategies as st

from voxcascade.audio.finding import find_audio
from voxcascade.audio.mixing import mix
from voxcascade.configs import VoxError
from voxcascade.corpora import read_audio
from voxcascade.edge import Detector
from voxcascade.edge.live import read_pcm

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs the ffmpeg program")
PICTURE = "-f lavfi -i color=s=32x32:r=5:d=12"


def ffmpeg(*parts):
    words = [word for part in parts for word in (part.split() if isinstance(part, str) else [str(part)])]
    return subprocess.run(["ffmpeg", "-v", "quiet", "-y", *words], capture_output=True, check=True).stdout


def played(path):
    return np.frombuffer(ffmpeg("-i", path, "-af aresample=async=1:first_pts=0 -ac 1 -ar 16000 -f f32le -"), "f")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """12 s, angry from 4 s to 9 s."""
    moods = ["sadness"] * 4 + ["anger"] * 5 + ["sadness"] * 3
    sound = np.concatenate([speech(mood, 1, seed=100 + second) for second, mood in enumerate(moods)])
    return write(tmp_path_factory.mktemp("source") / "source.wav", 0.8 * sound / abs(sound).max())


def lag_s(sound, reference, *, start_s=0):
    """By the loudness of every 10 ms, which lossy codecs keep."""
    first, second = (abs(own[: len(own) // 160 * 160]).reshape(-1, 160).mean(axis=1) for own in (sound, reference))
    first[: 100 * start_s] = first.mean()
    return (np.correlate(first - first.mean(), second - second.mean(), "full").argmax() - len(second) + 1) / 100


GRID = {
    "a.wav": ["pcm_s24le -ar 96000 -ac 6", "adpcm_ms -ar 22050", "pcm_alaw -ar 8000", "libmp3lame"],
    "a.flac": ["flac -ar 44100 -ac 2"],
    "a.ogg": ["libvorbis -ar 22050 -ac 2", "flac"],
    "a.opus": ["libopus -ac 2"],
    "a.mp3": ["libmp3lame -ar 44100 -ac 2 -q:a 5", "libmp3lame -write_xing 0 -id3v2_version 0"],
    "a.m4a": ["aac -ar 48000 -ac 6", "alac"],
    "a.aac": ["aac -ar 32000"],
    "a.ac3": ["ac3 -ar 48000 -ac 6"],
    "a.wma": ["wmav2 -ar 44100 -ac 2"],
    "a.aifc": ["pcm_f32be"],
    "a.caf": ["pcm_s16le -ac 2"],
    "a.mka": ["libopus"],
    "a.wv": ["wavpack"],
    "v.mp4": ["aac -ar 44100"],
    "v.mov": ["pcm_s16be -ac 2"],
    "v.ts": ["aac -ar 48000", "mp2 -ar 48000 -ac 2"],
    "v.mpg": ["mp2 -ar 44100 -r 25"],
    "v.avi": ["libmp3lame -ar 44100"],
    "v.mkv": ["libvorbis -ac 2"],
    "v.flv": ["libmp3lame -ar 22050"],
}


@needs_ffmpeg
@pytest.mark.parametrize(("name", "codec"), [(name, codec) for name, codecs in GRID.items() for codec in codecs])
def test_containers_codecs_rates_and_layouts_sound_as_in_ffmpeg(run, source, tmp_path, name, codec, caplog):
    ffmpeg("-i", source, PICTURE * (name[0] == "v"), "-c:a", codec, tmp_path / name)
    ours, theirs = read_audio(*find_audio(tmp_path)), played(tmp_path / name)
    assert not caplog.text
    assert len(ours) / RATE == pytest.approx(len(theirs) / RATE, abs=0.1)
    assert lag_s(ours, theirs) == pytest.approx(0, abs=0.1)
    events = [[(e.start, e.end) for e in Detector(run).run([sound]) if not e.ongoing] for sound in (ours, theirs)]
    assert events[0]
    np.testing.assert_allclose(*events, atol=1)


@needs_ffmpeg
@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts"])
def test_a_late_start_a_gap_and_the_default_track(source, tmp_path, name, caplog):
    path, whole = tmp_path / name, read_audio(source)
    ffmpeg(PICTURE, "-itsoffset 3 -i", source, "-c:a aac", path)
    assert lag_s(read_audio(path), whole) == pytest.approx(3, abs=0.15)
    ffmpeg(PICTURE, "-i", source, "-af aselect='not(between(t,1,3))' -c:a aac", path)
    assert lag_s(read_audio(path), whole, start_s=4) == pytest.approx(0, abs=0.15)
    assert "have no sound" in caplog.text
    if name != "v.ts":
        tracks = "-map 0 -map 1 -disposition:a:0 0 -disposition:a:1 default -t 12"
        ffmpeg("-f lavfi -i anullsrc -i", source, tracks, path)
        assert read_audio(path).std() == pytest.approx(whole.std(), rel=0.1)


@needs_ffmpeg
@pytest.mark.parametrize("suffix", ["ogg", "opus", "mp3", "aac", "ts"])
@pytest.mark.parametrize("second_form", ["", "-ar 24000 -ac 2"])
def test_files_that_were_joined_end_to_end_are_heard_whole(source, tmp_path, suffix, second_form):
    parts, second_form = (
        [tmp_path / f"{number}.{suffix}" for number in (1, 2)],
        second_form + " -c:a aac" * (suffix == "ts"),
    )
    ffmpeg("-i", source, "-c:a aac" * (suffix == "ts"), "-t 5", parts[0])
    ffmpeg("-i", source, second_form, parts[1])
    (path := tmp_path / f"joined.{suffix}").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert lag_s(sound := read_audio(path), read_audio(source), start_s=5) == pytest.approx(5, abs=0.3)
    assert len(sound) / RATE == pytest.approx(17, abs=0.4)


@needs_ffmpeg
@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.ogg", "a.m4a", "a.mka", "a.mp3"])
def test_a_file_cut_off_by_a_power_loss_gives_what_it_has_and_says_so(source, tmp_path, name, caplog):
    ffmpeg("-i", source, "-movflags faststart" * (name == "a.m4a"), path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4 + 1])
    assert len(read_audio(path)) / RATE == pytest.approx(9, abs=1)
    assert name in caplog.text


@needs_ffmpeg
@pytest.mark.parametrize("name", ["a.flac", "a.ogg", "a.m4a", "a.ts"])
def test_damage_in_the_middle_keeps_the_clock(source, tmp_path, name, caplog):
    ffmpeg("-i", source, path := tmp_path / name)
    intact, raw = read_audio(path), bytearray(path.read_bytes())
    raw[len(raw) // 3 : len(raw) // 3 + 3000] = b"\xa5" * 3000
    path.write_bytes(raw)
    assert lag_s(read_audio(path), intact, start_s=7) == pytest.approx(0, abs=0.1)
    assert name in caplog.text


@needs_ffmpeg
def test_flac_of_unstated_length(source, tmp_path, caplog):
    (tmp_path / "a.flac").write_bytes(ffmpeg("-i", source, "-f flac -"))
    np.testing.assert_array_equal(read_audio(tmp_path / "a.flac"), read_audio(source))
    assert not caplog.text


class Trickle(io.RawIOBase):
    """A pipe whose first bytes come one at a time."""

    def __init__(self, content):
        self.source = io.BytesIO(content)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self.source.readinto(memoryview(buffer)[: 1 if self.source.tell() < 99 else 4099])


def piped(content, channels=1):
    blocks = read_pcm(io.BufferedReader(Trickle(content)), source_rate=RATE, channels=channels, channel=None, rate=RATE)
    return np.concatenate(list(blocks))


@needs_ffmpeg
@pytest.mark.parametrize(
    "form", ["s16le", "s24le", "s32le -ac 2", "f32le", "f64le", "s16le -rf64 always", "mulaw", "u8"]
)
def test_standard_input_takes_any_wav(source, form):
    stream, whole = ffmpeg("-i", source, f"-c:a pcm_{form} -f wav -"), read_audio(source)
    assert np.corrcoef(piped(stream), whole)[0, 1] > 0.99


@needs_ffmpeg
@pytest.mark.parametrize(
    "form",
    [
        "flac",
        "ogg",
        "mp3 -id3v2_version 0",
        "adts",
        "mpegts",
        "matroska",
        "aiff",
        "au",
        "w64",
        "ac3",
        "wav -c:a adpcm_ms",
    ],
)
def test_standard_input_never_takes_another_format_for_samples(source, form):
    with pytest.raises(VoxError, match="it through: ffmpeg"):
        piped(ffmpeg("-i", source, f"-f {form} -"))


def test_raw_samples_are_never_taken_for_another_format(data):
    for path in sorted(data.glob("emodb/wav/*"))[::4]:
        samples = soundfile.read(path, dtype="int16")[0]
        samples[0] = -1025  # an MP3 frame begins with these two bytes
        assert len(piped(samples.tobytes())) == len(samples)


def test_24_bits_in_four_bytes_and_a_tag_after_the_data(source, tmp_path):
    whole = read_audio(source)
    raw = bytearray(write(tmp_path / "a.wav", whole / 256, subtype="PCM_32").read_bytes())
    raw[34] = 24
    tagged = source.read_bytes() + b"ID3\3\0\0\0\0\x40\0" + np.random.default_rng(0).bytes(8192)
    for content in (bytes(raw), tagged):
        (tmp_path / "a.wav").write_bytes(content)
        np.testing.assert_allclose(read_audio(tmp_path / "a.wav"), whole, atol=1e-6)
        np.testing.assert_allclose(piped(content), whole, atol=1e-6)


def test_a_voice_in_opposite_phase_survives_the_mix_under_a_common_rumble(source, tmp_path):
    voice = read_audio(source) / 4
    rumble = 0.3 * np.sin(2 * np.pi * 40 * np.arange(len(voice)) / RATE)
    turned = np.where(np.arange(len(voice)) < 6 * RATE, -voice, voice)
    path = write(tmp_path / "a.wav", np.column_stack([rumble + voice, rumble + turned]))
    for mixed in (read_audio(path), piped(soundfile.read(path, dtype="int16")[0].tobytes(), channels=2)):
        for half in np.split(np.arange(len(voice)), 2):
            assert mixed[half] @ voice[half] / (voice[half] @ voice[half]) == pytest.approx(1, abs=0.1)


@given(st.lists(st.integers(0, 9000), max_size=5))
def test_the_mix_does_not_depend_on_the_blocks(cuts):
    sound = np.random.default_rng(0).normal(size=(9000, 1)).astype("f")
    frames = np.hstack([sound, sound * np.sign(np.sin(np.arange(9000, dtype="f") / 900))[:, None]])
    whole, parts = (
        np.concatenate(list(mix(own, rate=4000, channel=None))) for own in ([frames], np.split(frames, sorted(cuts)))
    )
    np.testing.assert_allclose(parts, whole, atol=1e-6)


def test_what_a_folder_holds_besides_recordings_is_counted(source, tmp_path, caplog):
    for name in ("a.sph", "a.txt", "b.xyz", "README.md"):
        shutil.copy(source, tmp_path / name)
    assert find_audio(tmp_path) == [tmp_path / "a.sph"]
    assert "passed over 2 files not named as audio: README.md, b.xyz" in caplog.text
