"""Times the fit's loss and gradient, with Futhark's simulator and with the same in the framework's own terms.

python benchmark.py jax|torch [cpu|cuda [SWINGS...]]
"""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import futhark_rt as rt
import numpy as np
from experiment import GUESS, STEPS, measure, program

# Each waits for the device, and gives the gradient.
Contenders = Iterator[tuple[str, Callable[[], Any]]]
TINY = "def main (xs: []f32) = map (+ 1) xs"


def step(sin: Any, gravity: Any, damping: Any, dt: Any, angle: Any, speed: Any) -> tuple[Any, Any]:
    speed = speed - dt * (gravity * sin(angle) + damping * speed)
    return angle + dt * speed, speed


def in_jax(device: str, count: int) -> Contenders:
    import jax

    def own(gravity: Any, damping: Any, starts: Any, times: Any, steps: int) -> Any:
        def body(_: int, state: Any) -> Any:
            return step(jax.numpy.sin, gravity, damping, times / steps, *state)

        return jax.lax.fori_loop(0, steps, body, (starts, 0 * starts))[0]

    data = jax.device_put((np.array(GUESS, np.float32), *measure(count)), jax.devices(device)[0])

    def contender(simulate: Any, derivative: Any) -> Callable[[], Any]:
        def loss(parameters: Any, starts: Any, times: Any, angles: Any) -> Any:
            value = ((simulate(*parameters, starts, times, STEPS) - angles) ** 2).mean()
            return value, value

        both = jax.jit(derivative(loss, has_aux=True))
        return lambda: both(*data)[0].block_until_ready()

    for derivative in (jax.grad, jax.jacfwd):
        yield f"Futhark in JAX, {derivative.__name__}", contender(rt.jax.op(program.simulate), derivative)
        yield f"JAX, {derivative.__name__}", contender(own, derivative)


def in_torch(device: str, count: int) -> Contenders:
    import torch

    # Ten steps at a time, since all of them in one graph take minutes to compile.
    @torch.compile(fullgraph=True, dynamic=False)
    def ten_steps(gravity: Any, damping: Any, dt: Any, *state: Any) -> Any:
        for _ in range(10):
            state = step(torch.sin, gravity, damping, dt, *state)
        return state

    def own(gravity: Any, damping: Any, starts: Any, times: Any, steps: int) -> Any:
        dt, state = times / steps, (starts, 0 * starts)
        for _ in range(steps // 10):
            state = ten_steps(gravity, damping, dt, *state)
        return state[0]

    starts, times, angles = (torch.tensor(array, device=device) for array in measure(count))
    parameters = torch.tensor(GUESS, device=device, requires_grad=True)

    def contender(simulate: Any) -> Callable[[], Any]:
        def gradient() -> Any:
            loss = (simulate(*parameters, starts, times, STEPS) - angles).square().mean()
            return torch.autograd.grad(loss, parameters)[0].cpu()

        return gradient

    yield "Futhark in PyTorch", contender(rt.torch.op(program.simulate))
    yield "torch.compile", contender(own)


def least_seconds(work: Callable[[], Any], batch: int = 1) -> float:
    """Over a second of calls, the first of which also warm up."""
    work()
    least, end = float("inf"), time.perf_counter() + 1
    while (began := time.perf_counter()) < end:
        for _ in range(batch):
            work()
        least = min(least, (time.perf_counter() - began) / batch)
    return least


def tiny_call(framework: str, device: str) -> Callable[[], Any]:
    entry = rt.compile(TINY).main
    if framework == "jax":
        import jax

        jitted, array = jax.jit(rt.jax.op(entry)), jax.device_put(np.ones(16, np.float32), jax.devices(device)[0])
        return lambda: jitted(array).block_until_ready()
    import torch

    layer, tensor = rt.torch.op(entry), torch.ones(16, device=device)
    return lambda: layer(tensor)


def main(framework: str, device: str = "cpu", *counts: str) -> None:
    for count in map(int, counts or ["1000", "100000"]):
        gradients = []
        for name, gradient in {"jax": in_jax, "torch": in_torch}[framework](device, count):
            gradients.append(np.asarray(gradient()))
            print(f"{name:22} {device:5} {count:8} swings {least_seconds(gradient) * 1e3:9.3f} ms", flush=True)
        np.testing.assert_allclose(gradients[1:], gradients[:-1], rtol=1e-3)
    print(f"A call with 16 elements: {least_seconds(tiny_call(framework, device), 100) * 1e6:.1f} µs")


if __name__ == "__main__":
    main(*sys.argv[1:])
