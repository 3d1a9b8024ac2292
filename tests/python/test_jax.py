"""Entry points as operations of JAX. Each new transformation costs a compile, so these run only in the full tests."""

import functools
import inspect
import pickle

import futhark_rt as rt
import numpy as np
import pytest
from conftest import MODEL, model, needs_cuda, run_python

pytestmark = pytest.mark.full
jax = pytest.importorskip("jax")
jnp = jax.numpy
check_grads = pytest.importorskip("jax.test_util").check_grads
close = functools.partial(np.testing.assert_allclose, rtol=1e-9, atol=1e-12)
RUN_ERRORS = (jax.errors.JaxRuntimeError, ValueError)  # which it is depends on the path that JAX takes


@pytest.fixture(autouse=True, params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        needs_cuda()
    with jax.default_device(jax.devices(request.param)[0]), jax.enable_x64(True):
        yield request.param


@functools.cache
def op(name):
    return rt.jax.op(model()[name])


def decay(rates, start, steps):
    return jax.lax.fori_loop(0, steps, lambda _, u: u - 0.1 * rates * jnp.sin(u), jnp.full_like(rates, start))


def rates():
    return jnp.array([0.5, 1.0, 2.0])


def test_a_call_eagerly_under_jit_and_in_a_scan(device):
    result = op("decay")(rates(), 1, steps=5)
    assert result.device == jax.devices(device)[0]
    close(result, decay(rates(), 1.0, 5))
    close(jax.jit(op("decay"))(rates(), 1.0, 5), result)
    assert "futhark_rt_jax" in jax.jit(op("decay")).lower(rates(), 1.0, 5).as_text()
    assert list(inspect.signature(op("decay")).parameters) == ["rates", "start", "steps"]

    def rollout(step, ks):
        return jax.lax.scan(lambda k, _: (step(k, 1.0, 2), None), ks, length=3)[0].sum()

    close(
        jax.grad(functools.partial(rollout, op("decay")))(rates()), jax.grad(functools.partial(rollout, decay))(rates())
    )
    assert op("double")(jnp.zeros(0, "f4")).shape == (0,)
    assert pickle.loads(pickle.dumps(op("double")))(np.array([1, 2], ">f4")).tolist() == [2, 4]


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
@pytest.mark.parametrize("by_hand", [False, True], ids=["jit", "shard_map"])
def test_a_gradient_over_sharded_arrays_sums_every_shard(device, axis_type, by_hand):
    devices = jax.devices(device)[:2]
    mesh = jax.make_mesh((len(devices),), ("i",), (jax.sharding.AxisType[axis_type],), devices=devices)
    ks = jnp.array([0.5, 1.0, 2.0, 3.0])
    expected = jax.grad(lambda k, u: decay(k, u, 3).sum(), (0, 1))(ks, 1.0)

    def step(k, u):
        return op("decay")(k, u, 3)

    with jax.set_mesh(mesh):
        sharded = jax.shard_map(step, in_specs=(jax.P("i"), jax.P()), out_specs=jax.P("i")) if by_hand else step
        found = jax.jit(jax.grad(lambda k, u: sharded(k, u).sum(), (0, 1)))(jax.device_put(ks, jax.P("i")), 1.0)
    close(np.append(*found), np.append(*expected))


def test_subnormal_numbers_are_kept():
    tiny = np.array([1e-40], np.float32)
    assert np.asarray(jax.jit(op("double"))(tiny)).tobytes() == (2 * tiny).tobytes()


def test_derivatives_of_the_first_and_second_order():
    check_grads(lambda k, u: op("decay")(k, u, 4), (rates(), 1.0), order=2)


@pytest.mark.parametrize(
    "transform",
    [
        jax.jacfwd,
        jax.jacrev,
        lambda f: lambda k: jax.vmap(f, 1, 1)(jnp.stack([k, 2 * k], 1)),
        lambda f: lambda k: jax.grad(lambda ks: jax.vmap(f)(ks).sum())(jnp.stack([k, 2 * k])),
        lambda f: jax.hessian(lambda k: f(k).prod()),
        lambda f: jax.grad(lambda k: (jax.jacfwd(f)(k) ** 2).sum()),
    ],
    ids=["jacfwd", "jacrev", "vmap", "grad of vmap", "hessian", "grad of jacfwd"],
)
def test_transformations_agree_with_jaxs_own(transform):
    ours, theirs = (jax.jit(transform(lambda k, f=f: f(k, 1.0, 3)))(rates()) for f in (op("decay"), decay))
    close(ours, theirs)


def test_a_scatter_and_a_scan_with_results_of_every_kind():
    at, xs = jnp.array([2, 0, 2]), jnp.array([1.0, 2.0, 3.0])
    sums, rest = jax.jit(op("spread"), static_argnums=0)(4, at, xs)
    assert (sums.tolist(), rest["first"], rest["large"].tolist()) == ([4, 4, 14, 14], 2, [False, True, True])
    assert jax.grad(lambda x: op("spread")(4, at, x)[0].sum())(xs).tolist() == [4, 16, 12]
    with pytest.raises(TypeError, match="bins: it sets a size"):
        jax.jit(op("spread"))(4, at, xs)


def test_records_are_pytrees():
    def total(bodies, factor):
        return op("energy")(bodies, {"factor": factor, "power": 2})["e"].sum()

    bodies, factor = jax.grad(total, (0, 1))({"mass": jnp.array([1.0, 2]), "speed": jnp.array([3.0, 4])}, 0.5)
    close([bodies["mass"], bodies["speed"]], [[4.5, 8], [3, 8]])
    close(factor, 41)


def test_without_64_bit_types():
    with jax.enable_x64(False):
        assert op("gather")(jnp.arange(3.0), jnp.array([2, 0])).tolist() == [2, 0]
        assert op("huge")(0) == 0
        with pytest.raises(RUN_ERRORS, match="fits_32_bits"):
            op("huge")(1).block_until_ready()
        with pytest.raises(OverflowError, match="does not fit int32"):
            op("gather")(jnp.arange(3.0), np.array([1 << 32]))
        with pytest.raises(TypeError, match="jax_enable_x64"):
            op("decay")(jnp.ones(2), 1, 1)


def test_a_bounds_error_is_an_exception_and_the_next_call_works():
    gather, xs = jax.jit(op("gather")), jnp.arange(3, dtype="f4")
    with pytest.raises(RUN_ERRORS, match=r"(?s)gather\(\): Index \[5\] out of bounds.*model.fut:"):
        gather(xs, jnp.array([5])).block_until_ready()
    assert gather(xs, jnp.array([1])).tolist() == [1]


def test_given_shapes_and_derivatives():
    xs = jnp.array([1.0, -2, 3])
    positive = rt.jax.op(model().positive, shapes=lambda xs: (len(xs) - 1,))
    assert jax.grad(lambda x: (positive(x) ** 2).sum())(xs).tolist() == [2, 0, 6]
    with pytest.raises(RUN_ERRORS, match="shape"):
        positive(abs(xs)).block_until_ready()
    for vjp in (model().hard_vjp, lambda xs, ys: 7 * xs * ys):
        hard = rt.jax.op(model().hard, vjp=vjp)
        close(hard(abs(xs)), [1, 2, 6])
        assert jax.jit(jax.grad(lambda x, f=hard: jax.vmap(f)(x).sum()))(abs(xs)[None]).tolist() == [[7, 14, 21]]
    with pytest.raises(
        rt.CompileError, match=r"(?s)differentiate hard in forward mode.*gamma\nmodel.fut:\d+: f64.gamma"
    ):
        jax.jacfwd(op("hard"))(xs)


def test_a_tracer_given_to_a_bare_entry_point_is_sent_to_op():
    for call in (lambda x: model().decay(x, 1, 1), lambda x: model().decay([1], x[0], 1)):
        for transform in (jax.jit, jax.grad):
            with pytest.raises(TypeError, match=r"futhark_rt.jax.op\(entry\)"):
                transform(call)(rates())


def test_only_this_module_imports_jax(device):
    if device == "cpu":
        run_python(f"""
import sys, futhark_rt as rt
rt.load({str(MODEL)!r}, "c").double([1])
assert not {{"jax", "torch"}} & set(sys.modules)
import futhark_rt.jax
assert "torch" not in sys.modules
""")
