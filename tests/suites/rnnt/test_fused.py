import math

import pytest
import torch
from torch.nn.functional import linear

from speechbench_suites.rnnt.fused import fused_rnnt_loss, recursion, tiles
from speechbench_suites.rnnt.fused.joiner import TiledJoiner
from speechbench_suites.rnnt.loss import rnnt_loss

SHAPES = [(23, 8), (1, 0), (4, 11), (17, 5)]


def problem(shapes=SHAPES, vocab=9, dim=6, gain=1.0, dtype=torch.float64):
    generator = torch.Generator().manual_seed(0)
    frames, labels = torch.tensor(shapes, dtype=torch.int32).T
    sizes = [(len(shapes), frames.max(), dim), (len(shapes), labels.max() + 1, dim), (vocab, dim), (vocab,)]
    floats = [torch.randn(*size, generator=generator) * scale for size, scale in zip(sizes, (1, 1, gain, 1))]
    targets = torch.randint(1, vocab - 1, (len(shapes), labels.max()), generator=generator)
    return [each.to(dtype).requires_grad_() for each in floats], (targets, frames, labels)


def plain(encoder, decoder, weight, bias, *integers, blank=0):
    return rnnt_loss(linear(torch.tanh(encoder[:, :, None] + decoder[:, None]), weight, bias), *integers, blank)


def outputs(function, floats, integers, **options):
    losses = function(*floats, *integers, **options)
    upstream = torch.linspace(-1, 2, len(losses)).to(losses)
    return [losses, *torch.autograd.grad(losses, [each for each in floats if each is not None], upstream)]


def worst_error(got, right):
    return max(float(((a.double() - b).norm() / b.norm()).detach()) for a, b in zip(got, right, strict=True))


@pytest.mark.parametrize("cells", [1, 5, 40, 1024])
@pytest.mark.parametrize("gain", [1, 40])
def test_it_equals_the_plain_loss_whatever_the_tiles_and_however_peaked(monkeypatch, cells, gain):
    monkeypatch.setattr(tiles, "_CELLS_ON_A_CPU", cells)
    floats, integers = problem(gain=gain)
    assert worst_error(outputs(fused_rnnt_loss, floats, integers), outputs(plain, floats, integers)) < 1e-8


@pytest.mark.parametrize(
    ("dtype", "onednn", "limit"),
    [(torch.float32, True, 1e-5), (torch.float32, False, 1e-5), (torch.bfloat16, True, 0.05)],
)
def test_lower_precisions(dtype, onednn, limit):
    got = outputs(fused_rnnt_loss, *problem(dtype=dtype), onednn=onednn)
    assert worst_error(got, outputs(plain, *problem())) < limit
    assert [each.dtype for each in got] == [torch.float32, *[dtype] * 4]


def test_under_autocast_the_products_are_in_its_dtype_and_the_gradients_in_the_inputs():
    floats, integers = problem(dtype=torch.float32)
    with torch.autocast("cpu", torch.bfloat16):
        got = outputs(fused_rnnt_loss, floats, integers)
    assert 1e-4 < worst_error(got, outputs(plain, *problem())) < 0.05
    assert {each.dtype for each in got} == {torch.float32}


def test_gradcheck_without_a_bias_and_with_the_blank_last():
    floats, integers = problem([(3, 2), (2, 1)], vocab=4, dim=2)
    assert torch.autograd.gradcheck(lambda *x: fused_rnnt_loss(*x, None, *integers, blank=-1), floats[:3])
    assert torch.allclose(fused_rnnt_loss(*floats, *integers, blank=-1), plain(*floats, *integers, blank=3))


def test_padding_may_hold_anything_and_a_class_may_be_masked():
    floats, (targets, frames, labels) = problem()
    with torch.no_grad():
        floats[3][-1] = -math.inf
        right = plain(*floats, targets, frames, labels)
        floats[0][1, 1:] = floats[1][1, 1:] = math.nan
    targets[1] = -1
    got = outputs(fused_rnnt_loss, floats, (targets, frames, labels))
    assert torch.allclose(got[0], right)
    assert all(each.isfinite().all() for each in got)


def test_nan_in_an_utterance_reaches_its_loss_and_the_gradients():
    floats, integers = problem()
    with torch.no_grad():
        floats[0][0, 3] = math.nan
    losses, encoder, *_ = outputs(fused_rnnt_loss, floats, integers)
    assert losses.isnan().tolist() == [True, False, False, False]
    assert encoder[0].isnan().any()


@pytest.mark.parametrize("threshold", [1e-9, 1e-3])
def test_backward_skips_cells_and_stays_within_the_documented_bound(monkeypatch, threshold):
    monkeypatch.setattr(tiles, "_CELLS_ON_A_CPU", 128)
    floats, integers = problem([(200, 50)], gain=0.3)
    right = torch.autograd.grad(plain(*floats, *integers), floats[3])[0]
    losses, rows, hidden = fused_rnnt_loss(*floats, *integers, threshold=threshold), [], TiledJoiner._hidden
    monkeypatch.setattr(TiledJoiner, "_hidden", lambda *x: rows.append(hidden(*x)) or rows[-1])
    error = float((torch.autograd.grad(losses, floats[3])[0] - right).abs().sum())
    assert sum(map(len, rows)) < 0.8 * 200 * 51
    assert 0 < error <= 2 * threshold * 200 * 51


def test_a_device_without_float64_gets_the_same_answer_from_a_copy_on_the_host(monkeypatch):
    floats, integers = problem(dtype=torch.float32)
    right, copies = outputs(fused_rnnt_loss, floats, integers), []
    monkeypatch.setattr(recursion, "has_float64", lambda device: False)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda self: copies.append(self.shape) or self.clone())
    assert all(map(torch.equal, outputs(fused_rnnt_loss, floats, integers), right))
    assert copies == [(4, 23, 12, 2)]


@pytest.mark.parametrize(
    ("place", "change", "message"),
    [
        (1, lambda x: x[:, :-1], "target_lengths must be"),
        (2, lambda x: x[:, :-1], "expected"),
        (4, lambda x: x + 9, "targets must be classes"),
        (5, lambda x: x + 1, "logit_lengths must be from"),
        (5, lambda x: x.float(), "integer tensors"),
        (6, lambda x: x[:2], "one batch size"),
    ],
)
def test_bad_arguments_are_named(place, change, message):
    arguments = [each for group in problem() for each in group]
    arguments[place] = change(arguments[place])
    with pytest.raises(ValueError, match=message):
        fused_rnnt_loss(*arguments)
