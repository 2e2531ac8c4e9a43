import errno
import os
import time

import pytest

from speechbench.io import cache_folder, cached_folder


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPEECHBENCH_CACHE", str(tmp_path))


def writing(content):
    def make(folder):
        assert not list(folder.iterdir())
        (folder / "inner").mkdir()
        (folder / "inner/data").write_text(content)

    return make


def content_of(folder):
    return (folder / "inner/data").read_text()


def make_old(path, days):
    then = time.time() - days * 24 * 3600
    os.utime(path, (then, then))


def test_an_entry_is_made_once_for_each_key():
    assert content_of(cached_folder("things", ("a", 1), writing("first"))) == "first"
    assert content_of(cached_folder("things", ("a", 1), writing("second"))) == "first"
    assert content_of(cached_folder("things", ("a", 2), writing("third"))) == "third"


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "inner/data").write_text("fir5t"),
        lambda folder: (folder / "inner/data").unlink(),
        lambda folder: (folder / "stray").touch(),
        lambda folder: (folder / ".checksums.json").write_bytes(b"\xff{"),
        lambda folder: (folder / ".checksums.json").unlink(),
    ],
)
def test_a_damaged_entry_is_made_again(damage):
    damage(cached_folder("things", "key", writing("first")))
    assert content_of(cached_folder("things", "key", writing("second"))) == "second"


def test_the_entry_of_a_quicker_run_is_left_in_place():
    def overtaken(folder):
        cached_folder("things", "key", writing("quick"))
        writing("slow")(folder)

    assert content_of(cached_folder("things", "key", overtaken)) == "quick"


def test_a_full_disk_is_reported_and_leaves_no_entry():
    def fills_the_disk(folder):
        writing("half")(folder)
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space left"):
        cached_folder("things", "key", fills_the_disk)
    assert not list(cache_folder("things").rglob("data"))


def test_what_a_killed_run_left_is_removed_after_a_day():
    abandoned, in_use = (cache_folder("things") / ".unfinished" / name for name in ("abandoned", "in-use"))
    for folder in (abandoned, in_use):
        folder.mkdir(parents=True)
        (folder / "data").write_text("half")
    make_old(abandoned, days=2)
    cached_folder("things", "key", writing("whole"))
    assert in_use.exists()
    assert not abandoned.exists()


def test_pruning_removes_the_least_recently_used_but_nothing_from_today():
    entries = {key: cached_folder("things", key, writing("x" * 1000)) for key in ("oldest", "old", "reused")}
    single_file = cache_folder("things") / "older-version.npz"
    single_file.write_text("x")
    for days, path in enumerate([entries["old"], entries["oldest"], entries["reused"], single_file], start=2):
        make_old(path, days)
    cached_folder("things", "reused", writing("never"))

    cached_folder("things", "new", writing("x" * 1000), most_bytes=3500)
    assert [key for key, folder in entries.items() if folder.exists()] == ["old", "reused"]
    assert not single_file.exists()

    newest = cached_folder("things", "newest", writing("x"), most_bytes=0)
    assert [key for key, folder in entries.items() if folder.exists()] == ["reused"]
    assert newest.exists()
