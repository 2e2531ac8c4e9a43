import numpy as np
import pytest
import torch

from speechbench import UsageError
from speechbench.contract.accuracy import relative_error
from speechbench.contract.errors import Mismatch
from speechbench_suites.decoding.weights import skeleton
from speechbench_suites.tts.model import parts
from speechbench_suites.tts.settings import Config
from support.workloads import answer_of, backend_for, workload_for


@pytest.mark.parametrize(("size", "t2s", "s2a"), [("tiny", 18e6, 20e6), ("base", 48e6, 51e6), ("small", 213e6, 218e6)])
def test_the_published_sizes(size, t2s, s2a):
    modules = parts(Config.of(workload_for("tts", size=size).case))
    counts = {name: sum(each.numel() for each in skeleton(make).parameters()) for name, make in modules.items()}
    # Ours are a little larger: their embeddings are multiplied out, and not tied to the heads.
    assert counts["t2s.encoder"] + counts["t2s.decoder"] == pytest.approx(t2s, rel=0.05)
    assert counts["s2a.encoder"] + counts["s2a.decoder"] == pytest.approx(s2a, rel=0.1)


def test_lengths_are_forced_and_each_quantizer_starts_one_step_later():
    workload = workload_for("tts", seconds=0.4)
    answer = answer_of(backend_for(workload), workload.inputs(0, 0))
    assert answer["t2s_tokens"].shape == (2, 10)
    assert answer["wave"].shape == (2, 0.4 * 24000)
    is_start = np.arange(33)[:, None] < np.arange(4)
    assert ((answer["s2a_tokens"] == 1025) == is_start).all()
    assert answer["s2a_tokens"][:, ~is_start].max() < 1024


def test_cache_on_and_off_give_the_same_tokens():
    workload = workload_for("tts", seconds=0.4)
    on, off = (answer_of(backend_for(workload, kv_cache=each), workload.inputs(0, 0)) for each in (True, False))
    assert (on["t2s_tokens"] == off["t2s_tokens"]).all()
    assert (on["s2a_tokens"] == off["s2a_tokens"]).all()


def test_only_a_near_tie_excuses_another_token():
    workload = workload_for("tts")
    backend, inputs = backend_for(workload), workload.inputs(0, 0)
    expected, answer = workload.reference(inputs, torch.float64, torch.device("cpu")), answer_of(backend, inputs)
    answer["t2s_tokens"][1, 2] = expected["t2s_runners_up"][1, 2, 1]
    answer["wave"][1] = 0
    expected["t2s_behind"][1, 2, 1] = 0.001
    assert max(workload.errors(backend, answer, expected).values()) < 1e-5
    expected["t2s_behind"][1, 2, 1] = 0.1
    with pytest.raises(Mismatch, match="t2s picks another token at step 3"):
        workload.errors(backend, answer, expected)


@pytest.mark.parametrize(("content", "cause"), [(b"not a checkpoint", "damaged"), ({"config": {}}, "no 'state_dict'")])
def test_a_bad_checkpoint_is_named(tmp_path, content, cause):
    file = tmp_path / "t2s.model"
    file.write_bytes(content) if isinstance(content, bytes) else torch.save(content, file)
    with pytest.raises(UsageError, match=f"t2s.model.*{cause}"):
        workload_for("tts", t2s=file)


@pytest.mark.peer
@pytest.mark.parametrize("widths", [{}, {"atoks_width": 32}], ids=["plain", "projected"])
def test_the_package_gives_the_same_teacher_forced_logits(tmp_path, widths):
    from support.library_whisperspeech import load_models, save_random_models

    files = save_random_models(tmp_path, depth=2, n_head=2, **widths)
    workload, (t2s, s2a) = workload_for("tts", seconds=0.48, **files), load_models(files)
    backend = backend_for(workload)
    batch, pipeline = backend.place(workload.inputs(0, 0)), backend.pipeline
    batch["t2s_forced"][..., 1], semantic = batch["speed"][:, None], torch.randint(512, (2, 12))
    batch["t2s_forced"][:, 0, 0], batch["s2a_forced"][:, 0] = 513, 1025
    with torch.no_grad():
        ours = pipeline.forced_logits("t2s", pipeline.text_memory(batch), batch["t2s_forced"])
        given = (batch["text"][..., 0], None, torch.tensor([0, 0]), (batch["speed"] + 0.5) * 20 / 32)
        theirs, _ = t2s(*given, batch["t2s_forced"][..., 0], in_stoks_positions=torch.arange(12), loss=None)
        assert relative_error(ours.numpy(), theirs.numpy()) < 1e-5

        ours = pipeline.forced_logits("s2a", pipeline.semantic_memory(batch, semantic), batch["s2a_forced"])
        padded = torch.nn.functional.pad(semantic, (1, 737), value=512)
        theirs = s2a(padded, batch["s2a_forced"].transpose(1, 2), batch["speaker"], noloss=True).transpose(1, 2)
        assert relative_error(ours.numpy(), theirs.numpy()) < 1e-5


@pytest.mark.peer
def test_the_package_generates_the_same_tokens_from_the_same_noise(tmp_path):
    from support import library_whisperspeech

    files = library_whisperspeech.save_random_models(tmp_path, depth=2, n_head=2)
    workload = workload_for("tts", batch_size=1, **files)
    own, inputs = backend_for(workload), workload.inputs(0, 0)
    ours, theirs = answer_of(own, inputs), answer_of(library_whisperspeech.BACKEND(own.setup), inputs)
    assert (ours["s2a_tokens"] == theirs["s2a_tokens"]).all()
    assert relative_error(ours["wave"], theirs["wave"]) < 1e-5
