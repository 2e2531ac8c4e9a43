import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from speechbench import UsageError
from speechbench.contract.accuracy import relative_error
from speechbench_suites.bandsplit.model import BANDS, N_FFT, fused_attention, written_out_attention
from speechbench_suites.bandsplit.step import Separator, config_of, sketch_gradients
from speechbench_suites.bandsplit.weights import build_network, count_flops, count_parameters
from speechbench_suites.bandsplit.workload import BandsplitWorkload
from support.planning import plan_for

CPU = torch.device("cpu")


def small_workload(*settings):
    settings = ["mode=train", "depth=2", *settings]
    return BandsplitWorkload(plan_for("bandsplit", preset="smoke", settings=settings).cases[0].to_case())


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    ("settings", "attend"),
    [(["channels=2", "hop_length=441"], fused_attention), (["mask_depth=4", "head_dim=12"], written_out_attention)],
)
def test_the_same_weights_give_the_librarys_output_loss_and_gradients(settings, attend):
    from support.library_roformer import library_model, library_name

    workload = small_workload(*settings)
    config, inputs = config_of(workload.case), workload.inputs(0, 0)
    wave, target = torch.from_numpy(inputs["wave"]), torch.from_numpy(inputs["target"])
    theirs = library_model(config, workload.weights())
    their_loss = theirs(wave, target=target)
    their_loss.backward()
    ours = build_network(config, workload.weights(), torch.float32, CPU, attend)
    outputs = Separator(config, torch.float32, CPU).run(ours, wave, target)

    assert relative_error(outputs["source"].numpy(), theirs(wave).detach().numpy(), per_item=True) < 1e-5
    assert outputs["loss"].item() == pytest.approx(their_loss.item(), rel=1e-6)
    gradients = {name: theirs.get_parameter(library_name(name)).grad for name, _ in ours.named_parameters()}
    for name, parameter in ours.named_parameters():
        assert relative_error(parameter.grad.numpy(), gradients[name].numpy()) < 1e-3, name
    reference = workload.reference(inputs, torch.float64, CPU)
    assert float(reference["loss"]) == pytest.approx(their_loss.item(), rel=1e-6)
    for name, sketch in sketch_gradients(gradients).items():
        assert relative_error(sketch.numpy(), reference[name]) < 1e-4


@pytest.mark.parametrize(("preset", "published"), [("paper", [72.2e6, 93.4e6]), ("report", [383.8e6])])
def test_the_presets_have_the_published_sizes(preset, published):
    cases = plan_for("bandsplit", preset=preset).cases
    assert [count_parameters(config_of(case.to_case())) for case in cases] == pytest.approx(published, rel=0.005)


def test_the_bands_cover_the_spectrum():
    assert (len(BANDS), sum(BANDS)) == (62, N_FFT // 2 + 1)


def test_the_analytic_count_is_torchs_where_torch_can_count():
    workload = small_workload()
    config = config_of(workload.case)
    network = build_network(config, workload.weights(), torch.float32, CPU, written_out_attention)
    with FlopCounterMode(display=False) as counter:
        network(torch.ones(1, config.frames, sum(config.band_widths)))
    assert count_flops(config) == counter.get_total_flops()


def test_silence_gives_silence():
    workload = small_workload()
    silence = {"wave": np.zeros_like(workload.inputs(0, 0)["wave"])}
    config = config_of(workload.case)
    network = build_network(config, workload.weights(), torch.float32, CPU)
    assert (
        not Separator(config, torch.float32, CPU).run(network, torch.from_numpy(silence["wave"]), None)["source"].any()
    )


def test_an_odd_head_is_refused():
    with pytest.raises(UsageError, match="even"):
        small_workload("head_dim=7")
