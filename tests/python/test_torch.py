"""Entry points as operations of PyTorch. Each transformation costs a compile, so only the full tests run these."""

import collections
import copy
import functools
import pickle

import futhark_rt as rt
import numpy as np
import pytest
from conftest import model, needs_cuda

pytestmark = pytest.mark.full
torch = pytest.importorskip("torch")
close = torch.testing.assert_close
DELAY_CYCLES = 200_000_000


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        needs_cuda()
    return request.param


@pytest.fixture
def tensor(device):
    def make(values, dtype=torch.float64, grad=False):
        return torch.tensor(values, dtype=dtype, device=device, requires_grad=grad)

    return make


@functools.cache
def op(name):
    return rt.torch.op(model()[name])


def decay(rates, start, steps):
    u = torch.ones_like(rates) * start
    for _ in range(steps):
        u = u - 0.1 * rates * torch.sin(u)
    return u


def test_gradcheck_and_opcheck(tensor):
    layer, arguments = op("decay"), (tensor([0.5, 1, 2], grad=True), tensor(1, grad=True), 4)
    close(layer(*arguments), decay(*arguments))
    assert torch.autograd.gradcheck(layer, arguments, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(layer, arguments)
    assert set(torch.library.opcheck(torch.ops.futhark_rt.run, layer.operands(*arguments)).values()) == {"SUCCESS"}


@pytest.mark.parametrize(
    "transform",
    [
        torch.func.jacfwd,
        torch.func.jacrev,
        lambda f: lambda k: torch.vmap(f, 1, 1)(torch.stack([k, 2 * k], 1)),
        lambda f: lambda k: torch.func.grad(lambda ks: torch.vmap(f)(ks).sum())(torch.stack([k, 2 * k])),
        lambda f: torch.func.hessian(lambda k: f(k).prod()),
    ],
    ids=["jacfwd", "jacrev", "vmap", "grad of vmap", "hessian"],
)
def test_transformations_agree_with_torchs_own(tensor, transform):
    close(*(transform(lambda k, f=f: f(k, 1.0, 3))(tensor([0.5, 1, 2])) for f in (op("decay"), decay)))


@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_a_whole_graph_is_compiled_for_any_size(tensor, backend):
    layer = op("decay")
    loss = torch.compile(lambda k, u, n: layer(k * 2, u, steps=n).sum(), fullgraph=True, backend=backend, dynamic=True)
    for values, start, steps in (([0.5, 1, 2], 1.0, 3), ([1, 2, 3, 4], 0.5, 4)):
        ks = tensor(values, grad=True)
        close(
            torch.autograd.grad(loss(ks, start, steps), ks), torch.autograd.grad(decay(ks * 2, start, steps).sum(), ks)
        )
    batch = tensor([[0.5, 1], [2, 3]])
    mapped = torch.compile(torch.vmap(lambda k: layer(k, 1.0, 3)), fullgraph=True, backend=backend)
    close(mapped(batch), decay(batch, 1.0, 3))


def test_records_and_results_of_every_kind(tensor):
    energy, spread = op("energy"), op("spread")
    scale = collections.namedtuple("Scale", "power factor")(2, 0.5)
    mass, speed, at = tensor([1, 2], grad=True), tensor([3, 4]), tensor([2, 0], torch.int64)

    def total(mass):
        sums, rest = spread(3, at, energy({"speed": speed, "mass": mass}, scale)["e"])
        return sums.sum(), rest

    for function in (total, torch.compile(total, fullgraph=True, backend="aot_eager")):
        value, rest = function(mass)
        assert (value.item(), rest["first"].item(), rest["large"].tolist()) == (788.25, 2, [True, True])
        assert torch.autograd.grad(value, mass)[0].tolist() == [40.5, 768]


def test_sizes_are_worked_out_and_checked(tensor):
    xs, ys, w = (tensor(values, torch.float32) for values in ([1, 2], [3, 4, 5], [6, 7, 8]))
    assert [y.tolist() for y in op("sizes")(xs, ys, w, 2)] == [[1, 2, 3, 4, 5], [6], [7] * 6, [8] * 3]
    with pytest.raises(rt.Error, match="shape"):
        op("sizes")(xs, ys, w[:2], 2)
    with pytest.raises(ValueError, match=r"would have the shape \(-3,\)"):
        op("sizes")(xs, ys, w, -1)


def test_an_argument_is_never_overwritten_and_may_have_any_layout(tensor):
    xs, mask = tensor([1, 2, 3], torch.float32), tensor([255, 0, 1], torch.uint8).view(torch.bool)
    assert (op("clear")(xs, mask).tolist(), xs.tolist()) == ([2, 2, 3], [1, 2, 3])
    assert op("double")(xs[::2]).tolist() == [2, 6]
    assert op("double")(xs[:0]).shape == (0,)
    assert op("double")(np.array([1, 2], ">f4")).tolist() == [2, 4]
    k = tensor(1, torch.float32, grad=True)
    assert torch.autograd.grad(op("double")([k, 5, 3 * k]).sum(), k)[0] == 8


def test_a_module_with_an_operation_is_copied_and_pickled():
    module = torch.nn.Module()
    module.layer = rt.torch.op(model().hard, vjp=model().hard_vjp)
    for other in (copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        assert torch.func.grad(lambda xs, m=other: m.layer(xs).sum())(torch.ones(1, dtype=torch.float64)) == 7


def test_a_bare_entry_point_refuses_a_tangent():
    xs, forward = torch.ones(2), torch.autograd.forward_ad
    model().double(xs)  # after which tensors take a shorter way
    with forward.dual_level():
        assert model().double(xs).tolist() == [2, 2]
        with pytest.raises(BufferError, match="has a tangent.*futhark_rt.torch.op"):
            model().double(forward.make_dual(xs, xs))


def test_a_bounds_error_is_an_exception_and_the_next_call_works(tensor):
    xs = tensor([1, 2], torch.float32)
    with pytest.raises(rt.Error, match=r"(?s)gather\(\): Index \[5\] out of bounds.*model.fut:"):
        op("gather")(xs, [5])
    assert op("gather")(xs, np.array([1])).tolist() == [2]


def test_given_shapes_and_derivatives(tensor):
    xs = tensor([1, -2, 3], grad=True)
    positive = rt.torch.op(model().positive, shapes=lambda xs: [int((xs > 0).sum())])
    assert torch.autograd.grad((positive(xs) ** 2).sum(), xs)[0].tolist() == [2, 0, 6]
    for vjp in (model().hard_vjp, lambda xs, ys: 7 * xs * ys):
        hard = rt.torch.op(model().hard, vjp=vjp)
        compiled = torch.compile(hard, fullgraph=True, backend="aot_eager")
        for function in (hard, compiled, lambda x, f=hard: torch.vmap(f)(x[None])):
            assert torch.autograd.grad(function(xs.abs()).sum(), xs)[0].tolist() == [7, -14, 21]


def test_what_cannot_be_differentiated_is_named_with_its_place():
    xs = torch.ones(2, dtype=torch.float64, requires_grad=True)
    with pytest.raises(
        rt.CompileError, match=r"(?s)differentiate hard in reverse mode.*gamma\nmodel.fut:\d+: f64.gamma"
    ):
        op("hard")(xs).sum().backward()
    with pytest.raises(rt.CompileError, match=r"(?s)differentiate growing .* a loop.*\nmodel.fut:\d+: entry growing"):
        op("growing")(xs).backward()


def test_the_derivative_is_of_the_program_as_it_was_loaded(tmp_path):
    (tmp_path / "p.fut").write_text("def main (x: f32) = 2 * x")
    program = rt.load(tmp_path / "p.fut", "c")
    (tmp_path / "p.fut").write_text("def main (x: f32) = 3 * x")
    assert torch.func.grad(rt.torch.op(program.main))(torch.tensor(1.0)) == 2


@pytest.mark.parametrize(
    ("attempt", "error", "message"),
    [
        (lambda: rt.torch.op(len), TypeError, "takes an entry point"),
        (lambda: op("choice"), TypeError, r"choice has the type #a f32 \| #b"),
        (lambda: op("positive"), TypeError, "depends on the data, so pass shapes="),
        (lambda: rt.torch.op(model().decay, vjp=model().hard_vjp), TypeError, r"must be \[\]f64 -> f64 -> i64 -> "),
        (lambda: op("double")(), TypeError, "takes the arguments xs, and got 0"),
        (lambda: op("double")(None), TypeError, "xs: expected float32, got NoneType"),
        (lambda: op("double")(torch.ones(2).double()), TypeError, r"xs: expected \[\]f32 \(float32\), got float64"),
        (lambda: op("double")(torch.ones(2, 2)), ValueError, r"xs: expected \[\]f32, got the shape \(2, 2\)"),
        (lambda: op("double")(np.ma.ones(2, "f4")), TypeError, "masked"),
        (lambda: op("spread")(2, [0], [1, 2]), ValueError, "xs has a size of 2 where is has 1"),
        (lambda: op("decay")([1], 1, 1.5), TypeError, "steps: expected int64, got float"),
        (lambda: op("huge")(1 << 63), OverflowError, "does not fit i64"),
        (lambda: model().double(torch.ones(2, requires_grad=True)), BufferError, r"futhark_rt.torch.op\(entry\)"),
        (lambda: model().decay([1], torch.ones((), requires_grad=True), 1), BufferError, "futhark_rt.torch.op"),
        (lambda: torch.vmap(model().double)(torch.ones(2, 2)), BufferError, "futhark_rt.torch.op"),
    ],
)
def test_a_mistake_is_named(attempt, error, message):
    with pytest.raises(error, match=message):
        attempt()


def test_work_is_queued_on_the_callers_stream_and_waits_for_no_other():
    needs_cuda()
    xs, side = torch.ones(1 << 20, device="cuda"), torch.cuda.Stream()
    with torch.cuda.stream(side):
        for _ in range(2):  # which starts the stream's context, and fills its pool
            op("double")(xs.fill_(1))
        torch.cuda.synchronize()
        torch.cuda._sleep(DELAY_CYCLES)
        late = op("double")(xs.fill_(3))
        assert not side.query()
    side.synchronize()
    assert late.unique().tolist() == [6]
    torch.cuda._sleep(5 * DELAY_CYCLES)
    with torch.cuda.stream(side):
        op("double")(xs)
    side.synchronize()
    assert not torch.cuda.default_stream().query()
    torch.cuda.synchronize()
