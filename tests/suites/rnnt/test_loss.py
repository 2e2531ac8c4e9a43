"""Our loss, which is also the reference, against oracles that share nothing with it."""

import math

import pytest
import torch

from speechbench_suites.rnnt.loss import rnnt_loss
from support.oracles import loss_by_enumeration


def integers(values):
    return torch.tensor(values, dtype=torch.int32)


def random_problem(shapes, vocab, blank=0):
    generator = torch.Generator().manual_seed(0)
    frames, labels = zip(*shapes)
    logits = 3 * torch.randn(len(shapes), max(frames), max(labels) + 1, vocab, generator=generator, dtype=torch.float64)
    targets = (torch.randint(1, vocab, (len(shapes), max(labels)), generator=generator) + blank) % vocab
    return logits.requires_grad_(), targets.int(), integers(frames), integers(labels), blank


@pytest.mark.parametrize(
    ("frames", "labels", "vocab", "published"),
    [
        (1, 0, 2, 0.693147),
        (4, 0, 5, 6.437752),
        (2, 2, 5, 5.339139),
        (2, 10, 5, 16.915360),
        (272, 274, 500, 3018.795693),
        (256, 63, 4096, 2497.956259),
    ],
)
def test_constant_logits_give_the_closed_form(frames, labels, vocab, published):
    closed_form = (frames + labels) * math.log(vocab) - math.log(math.comb(frames + labels - 1, labels))
    logits = torch.zeros(1, dtype=torch.float64).expand(1, frames, labels + 1, vocab)
    loss = rnnt_loss(logits, torch.ones(1, labels, dtype=torch.int32), integers([frames]), integers([labels]), 0)
    assert loss.item() == pytest.approx(closed_form, rel=1e-12)
    assert loss.item() == pytest.approx(published, abs=1e-6)


@pytest.mark.parametrize("blank", [0, 2, 4])
def test_a_padded_batch_equals_the_sum_over_all_alignments(blank):
    shapes = [(4, 3), (1, 0), (3, 0), (1, 4), (5, 1), (2, 2)]
    logits, targets, *_ = problem = random_problem(shapes, 5, blank)
    expected = torch.stack(
        [loss_by_enumeration(logits[i], targets[i], *shape, blank) for i, shape in enumerate(shapes)]
    )
    losses, upstream = rnnt_loss(*problem), torch.arange(1.0, 7.0, dtype=torch.float64)
    torch.testing.assert_close(losses, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, logits, upstream) for each in (losses, expected)))


def test_gradcheck():
    logits, *rest = random_problem([(3, 2), (2, 3)], 4)
    assert torch.autograd.gradcheck(lambda x: rnnt_loss(x, *rest), logits)


def test_padding_may_hold_anything():
    logits, targets, frames, labels, blank = random_problem([(5, 3), (2, 1)], 4)
    dirty_logits, dirty_targets = logits.detach().clone(), targets.clone()
    dirty_logits[1, 2:], dirty_logits[1, :, 2:], dirty_targets[1, 1:] = math.nan, math.inf, -1
    clean = rnnt_loss(logits, targets, frames, labels, blank)
    torch.testing.assert_close(rnnt_loss(dirty_logits, dirty_targets, frames, labels, blank), clean)


def test_float32_stays_accurate_on_a_long_lattice():
    logits, *rest = random_problem([(680, 151), (90, 20)], 30)
    single = logits.detach().float().requires_grad_()
    (exact,), (rounded,) = (torch.autograd.grad(rnnt_loss(x, *rest).sum(), x) for x in (logits, single))
    assert (rounded - exact).norm() / exact.norm() < 1e-4
