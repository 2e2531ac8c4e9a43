import gzip
import json

import datasets
import numpy as np
import pytest
import sentencepiece
import soundfile

from speechbench import UsageError
from speechbench_suites.rnnt.commands.lengths import Lengths
from speechbench_suites.rnnt.commands.tabulating import tabulate_corpus
from speechbench_suites.rnnt.shapes import load_shapes
from support.command import speechbench

ROWS = [("a", 13.75, "a fine day"), ("silent", 2.5, ""), ("gabble", 0.25, "très vite, très vite")]
EXPECTED = [(343, 10), (61, 0), (5, 20)]
CSV = "id,duration,text\n" + "".join(f'{name},{seconds},"{text}"\n' for name, seconds, text in ROWS)
COLUMNS = dict(zip(("id", "duration", "text"), map(list, zip(*ROWS))))


def tabulated(source, tmp_path, **lengths):
    settings = {"frame_rate": 100, "subsampling": 4, "rounding": None, "sentencepiece": None, **lengths}
    text = tabulate_corpus(str(source), tmp_path / "out.csv", Lengths(**settings), 2, 400)
    return load_shapes(str(tmp_path / "out.csv")), text


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def lines(entries):
    return "".join(json.dumps(each) + "\n" for each in entries)


def cut(name, seconds, text):
    spoken = [{"start": start, "text": word} for start, word in enumerate(text.split())][::-1]
    return {"id": name, "duration": seconds, "supervisions": spoken, "type": "MonoCut"}


def kaldi(folder, name, line):
    write(folder / name, "".join(line(*row) + "\n" for row in ROWS[::-1]))
    return write(folder / "text", "".join(f"{name} {text}\n" for name, _, text in ROWS)).parent


def wav(folder, name, seconds):
    soundfile.write(folder / f"{name}.wav", np.zeros(int(seconds * 800)), 800)
    return str(folder / f"{name}.wav")


def saved(folder, how):
    getattr(datasets.Dataset.from_dict(COLUMNS), how)(str(folder))
    return folder


def with_audio(folder):
    audio = [{"bytes": open(wav(folder, name, s), "rb").read(), "path": None} for name, s, _ in ROWS]  # noqa: PTH123, SIM115
    datasets.Dataset.from_dict({"audio": audio, "sentence": COLUMNS["text"]}).to_parquet(str(folder / "a.parquet"))
    return folder / "a.parquet"


SOURCES = {
    "csv": lambda d: write(d / "m.csv", CSV),
    "csv from a German spreadsheet": lambda d: write(
        d / "m.csv",
        gzip.compress(
            (
                "Korpus\r\n\r\nTEXT;Note;Duration\r\n"
                + "".join(f"{t};x;{s:.3f}\r\n".replace(".", ",") for _, s, t in ROWS)
            ).encode("utf-16")
        ),
    ),
    "metadata.csv": lambda d: write(
        d / "metadata.csv", "file_name\ttranscription\n" + "".join(f"{wav(d, n, s)}\t{t}\n" for n, s, t in ROWS)
    ),
    "nemo": lambda d: write(d / "m.json", lines({"audio_filepath": n, "Duration": s, "text": t} for n, s, t in ROWS)),
    "lhotse": lambda d: write(d / "cuts.jsonl.gz", gzip.compress(lines(cut(*row) for row in ROWS).encode())),
    "lhotse, mixed": lambda d: write(
        d / "cuts.jsonl",
        lines(
            {
                "id": n,
                "tracks": [
                    {"cut": cut(n, 0.125, t), "offset": 0},
                    {"cut": {"type": "PaddingCut", "duration": s - 0.125}, "offset": 0.125},
                ],
            }
            for n, s, t in ROWS
        ),
    ),
    "kaldi utt2dur": lambda d: kaldi(d / "k", "utt2dur", lambda n, s, _: f"{n} {s}"),
    "kaldi segments": lambda d: kaldi(d / "k", "segments", lambda n, s, _: f"{n} rec 1.5 {s + 1.5}"),
    "kaldi wav.scp": lambda d: kaldi(d / "k", "wav.scp", lambda n, s, _: f"{n} {wav(d, n, s)}"),
    "parquet": lambda d: saved(d / "t.parquet", "to_parquet"),
    "parquet with audio": with_audio,
    "save_to_disk": lambda d: saved(d / "set", "save_to_disk"),
    "load_dataset": lambda d: f"hf:{saved(write(d / 'hub' / 'train.parquet', ''), 'to_parquet').parent}:train",
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_kind_of_corpus_gives_the_same_table(tmp_path, name):
    assert tabulated(SOURCES[name](tmp_path), tmp_path)[0] == EXPECTED


@pytest.mark.slow
def test_what_lhotse_itself_writes_gives_lhotses_own_lengths(tmp_path):
    import lhotse

    recordings = [lhotse.Recording.from_file(wav(tmp_path, name, seconds)) for name, seconds, _ in ROWS]
    spoken = [lhotse.SupervisionSegment(name, name, 0, seconds, text=text) for name, seconds, text in ROWS]
    plain = lhotse.CutSet.from_manifests(lhotse.RecordingSet(recordings), lhotse.SupervisionSet(spoken))
    cuts = [*plain, *plain.perturb_speed(0.9), plain[0].pad(20), plain[0].append(plain[2])]
    lhotse.CutSet.from_cuts(cuts).to_file(tmp_path / "cuts.jsonl.gz")
    assert tabulated(tmp_path / "cuts.jsonl.gz", tmp_path, subsampling=1)[0] == [
        (lhotse.utils.compute_num_frames(each.duration, 0.01, 800), len(" ".join(s.text for s in each.supervisions)))
        for each in cuts
    ]


def test_the_command_describes_the_corpus_and_its_table_can_be_run(tmp_path):
    done = speechbench("shapes", SOURCES["csv"](tmp_path), "--batch-size", 3, out=tmp_path / "t.csv")
    text = " ".join(done.stdout.split())
    assert done.code == 0, done.stderr
    assert "U = 0 1 silent (61, 0)" in text
    assert "U > T 1 gabble (5, 20)" in text
    assert "outliers in T 0 outliers in U / T, high" in text
    assert f"3 in the file's order 1 {1 - (343 * 11 + 61 + 5 * 21) / (3 * 343 * 21):.1%} 21,609" in text
    assert speechbench("run", "rnnt", "--set", f"shapes={tmp_path / 't.csv'}", "--device", "cpu", "--dry-run").code == 0


def test_outliers_and_what_is_too_short_are_named(tmp_path):
    rows = [f"u{i},{10 + i / 50},{'x' * (50 + i % 9)}" for i in range(200)] + ["epic,900," + "x" * 4000, "blip,0.02,x"]
    table, text = tabulated(write(tmp_path / "m.csv", "id,duration,text\n" + "\n".join(rows)), tmp_path)
    assert len(table) == 202
    assert "outliers in T 1 epic" in " ".join(text.split())
    assert "given T = 1 1 blip (1, 1)" in " ".join(text.split())


def test_labels_can_be_sentencepieces_and_frames_can_be_rounded_up(tmp_path):
    texts = [text for _, _, text in ROWS]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_prefix=str(tmp_path / "sp"), vocab_size=24, model_type="bpe", minloglevel=2
    )
    pieces = sentencepiece.SentencePieceProcessor(str(tmp_path / "sp.model")).encode(texts)
    table, _ = tabulated(
        SOURCES["csv"](tmp_path), tmp_path, sentencepiece=tmp_path / "sp.model", subsampling=8, rounding="up"
    )
    assert table == list(zip((172, 32, 4), map(len, pieces)))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", CSV + "b,-1,x\n", "line 5: duration must be a number of seconds"),
        ("m.csv", CSV + "b,0,x\n", "line 5: its duration is 0"),
        ("m.csv", CSV + "b,160000,x\n", "line 5: T is"),
        ("m.csv", CSV + "b,1,5,x\n", "line 5: it has 4 cells"),
        ("m.csv", CSV.encode() + b"b,1,\x81\n", "line 5: this text is in an unknown encoding"),
        ("m.csv", "id,duration,text\n", "no utterances"),
        ("m.json", '{"duration": 1, "text": "a"}\n\n{"duration": 1}\n', "line 3: it has no transcript"),
        ("m.json", '{"duration": NaN, "text": "a"}\n', "line 1: duration must be"),
        ("m.json", '{"duration": 1, "text": "a"}\n{"dur', "line 2: this is not JSON"),
        ("k/utt2dur", "a 1\nb 1\n", "b has no line in `text`"),
        ("k/utt2dur", "c 1\n", "line 1: a is listed twice, or is not in utt2dur"),
        ("k/wav.scp", "a touch ran |\n", "line 1: this is a command, and speechbench runs none"),
    ],
)
def test_what_is_impossible_is_refused_with_its_place_and_the_earlier_table_stays(tmp_path, name, content, message):
    file, earlier = write(tmp_path / name, content), write(tmp_path / "out.csv", "T,U,id\n1,1,old\n")
    source = write(file.parent / "text", "a hello\n").parent if name.startswith("k/") else file
    with pytest.raises(UsageError, match=message):
        tabulated(source, tmp_path)
    assert earlier.read_text() == "T,U,id\n1,1,old\n"
    assert not list(tmp_path.glob(".*"))


def test_it_writes_over_no_other_file(tmp_path):
    with pytest.raises(UsageError, match="not a table that this command wrote"):
        tabulated(write(tmp_path / "out.csv", CSV), tmp_path)
