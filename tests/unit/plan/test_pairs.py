"""Which row is set against which."""

from ortmatrix.plan.pairs import Pairing
from ortmatrix.plan.plan import Options, plan_binaries, plan_matrix
from ortmatrix.records import Variant


def places(pairing, *specs, mode="inference"):
    variants = [Variant(cell, "w", mode, provider, driver) for cell, provider, driver in map(str.split, specs)]
    return [variants.index(baseline) for baseline in pairing.baselines(variants).values()]


def test_a_baseline_has_the_same_provider_and_driver_unless_it_is_named():
    specs = "a cpu python", "a cpu c", "b cuda python", "c cuda python", "d cpu c"
    assert places(Pairing(), *specs) == [0, 1, 2, 2, 1]
    assert places(Pairing(named="a"), *specs) == [0, 1, 0, 0, 1]
    assert places(Pairing(across_drivers=True), *specs) == [0, 0, 2, 2, 1]


def test_across_providers_the_binary_is_held_equal():
    specs = "a cpu python", "a webgpu python", "b cpu python", "b webgpu python"
    assert places(Pairing("provider"), *specs) == [0, 0, 2, 2]
    assert places(Pairing("binary"), *specs) == [0, 1, 0, 1]


def test_a_csharp_row_is_set_against_its_own_cells_c_row():
    specs = "a cpu csharp", "a cpu c", "b cpu csharp", "b cpu c"
    assert places(Pairing(across_drivers=True), *specs) == [1, 1, 3, 1]


def test_each_ortmodule_row_is_set_against_its_own_pytorch_row():
    specs = "a cpu pytorch", "a cpu python", "b cpu pytorch", "b cpu python"
    assert places(Pairing(named="a"), *specs, mode="ortmodule") == [0, 0, 2, 2]


def test_the_first_axis_with_several_values_is_compared():
    both = Options(providers=["cpu", "webgpu"])
    assert plan_binaries(["1.19.2"], both).across == "provider"
    assert plan_binaries(["1.19.2", "1.21.0"], both).across == "binary"
    assert plan_binaries(["1.19.2"], Options(providers=["rocm+migraphx"])).across == "binary"


def test_a_plugins_provider_joins_the_matrixs_cpu_cells(tmp_path):
    (tmp_path / "m.yaml").write_text("flavors: inference\ninclude: {flavor: training, provider: webgpu, plugin: p==1}")
    (own,) = plan_matrix(Options(tmp_path / "m.yaml", providers=["webgpu"])).cells
    assert (own.binary, own.plugins, own.recipe.provider) == ("onnxruntime-training-cpu==1.19.2", ("p==1",), "cpu")
    (cell,) = plan_matrix(Options(tmp_path / "m.yaml", providers=["cpu", "mine"], plugins=["q==1"])).cells
    assert (cell.id, cell.provider, cell.plugins) == ("inference-cpu@1.19.2", "cpu+mine", ("q==1",))


def test_pairing_takes_work_in_proportion_to_the_rows():
    looks = []

    class Counted(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            looks.append(other)
            return str(self) == str(other)

    variants = [Variant(f"c{at}", Counted("w"), "inference", "cpu", "python") for at in range(500)]
    assert {each.cell for each in Pairing(named="c7", across_drivers=True).baselines(variants).values()} == {"c7"}
    assert len(looks) < 10 * len(variants)
