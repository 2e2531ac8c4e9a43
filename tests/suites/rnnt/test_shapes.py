import functools
import hashlib
import http.server
import threading
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
import torch

from speechbench import UsageError
from speechbench_suites.rnnt import shapes
from speechbench_suites.rnnt.batching import fixed_size_batches, padded_cells, padding_waste, sorted_batches
from speechbench_suites.rnnt.shapes import load_shapes
from support.planning import plan_for


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves tmp_path/served.pt on loopback as the LibriSpeech table, and counts the requests."""
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path)) as httpd:
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("SPEECHBENCH_LIBRISPEECH_URL", f"http://127.0.0.1:{httpd.server_port}/served.pt")
        monkeypatch.setenv("SPEECHBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield requests
        httpd.shutdown()


def test_the_real_table_gives_the_published_batches(test_data):
    table = load_shapes(str(test_data / "shape_info.pt"))
    fixed, ordered = fixed_size_batches(table, 30), sorted_batches(table, 10_000)
    assert (len(table), len(fixed), len(ordered), max(map(padded_cells, fixed))) == (85_617, 2_853, 2_773, 3_100_800)
    assert (padding_waste(fixed), padding_waste(ordered)) == pytest.approx((0.495, 0.257), abs=5e-4)


def test_the_drawn_table_is_frozen_and_like_librispeech():
    table = load_shapes("drawn")
    assert table[:2] == [(338, 70), (188, 40)]
    assert np.percentile([frames for frames, _ in table], [10, 50, 90]) == pytest.approx([160, 343, 416], abs=3)
    assert padding_waste(fixed_size_batches(table, 30)) == pytest.approx(0.495, abs=0.02)
    assert padding_waste(sorted_batches(table, 10_000)) == pytest.approx(0.257, abs=0.01)


def test_sorting_keeps_each_utterances_t_and_u_together():
    table = load_shapes("drawn")[:500]
    batches = sorted_batches(table, 2_000)
    assert Counter(shape for batch in batches for shape in batch) == Counter(table)
    assert max(sum(frames for frames, _ in batch) for batch in batches) <= 2_000


def test_a_few_sorted_batches_come_from_the_whole_corpus():
    longest = [batch[0][0] for batch in plan_for(preset="max-frames-10k").cases[0].data["batches"]]
    assert longest[0] > 400
    assert longest[-1] < 250


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (torch.tensor([[5, 2], [0, 1]]), "row 2: T is 0"),
        (torch.tensor([[5.5, 2]]), "row 1: T is 5.5"),
        (torch.ones(3, 3), r"shape \(3, 3\)"),
        (torch.ones(0, 2), "no rows"),
        ({"T": [1]}, "not a dict"),
        (Fraction(1, 2), "is not loaded"),
    ],
)
def test_a_bad_tensor_file_is_refused(tmp_path, content, message):
    torch.save(content, tmp_path / "table.pt")
    with pytest.raises(UsageError, match=message):
        load_shapes(str(tmp_path / "table.pt"))


def test_an_impossible_csv_row_is_refused_with_its_line(tmp_path):
    (tmp_path / "table.csv").write_text("T,U\n5,2\n7,-1\n")
    with pytest.raises(UsageError, match="line 3: U is -1"):
        load_shapes(str(tmp_path / "table.csv"))


def test_the_download_happens_once_and_again_if_the_copy_is_damaged(server, tmp_path, monkeypatch):
    torch.save(torch.tensor([[9, 3]], dtype=torch.int32), tmp_path / "served.pt")
    monkeypatch.setattr(shapes, "LIBRISPEECH_SHA256", hashlib.sha256((tmp_path / "served.pt").read_bytes()).hexdigest())
    assert load_shapes("librispeech") == load_shapes("librispeech") == [(9, 3)]
    assert len(server) == 1
    next((tmp_path / "cache" / "downloads").iterdir()).write_bytes(b"damaged")
    assert load_shapes("librispeech") == [(9, 3)]
    assert len(server) == 2


def test_a_download_that_fails_or_is_another_file_is_not_kept(server, tmp_path):
    with pytest.raises(UsageError, match=r"404.*shapes=drawn"):
        load_shapes("librispeech")
    torch.save(torch.tensor([[9, 3]]), tmp_path / "served.pt")
    with pytest.raises(UsageError, match="checksum"):
        load_shapes("librispeech")
    assert not list((tmp_path / "cache" / "downloads").iterdir())


def test_the_real_table_has_the_checksum(server, tmp_path, test_data):
    (tmp_path / "served.pt").symlink_to(test_data / "shape_info.pt")
    assert len(load_shapes("librispeech")) == 85_617
