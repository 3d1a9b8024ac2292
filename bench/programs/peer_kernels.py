"""The kernels of everyday/ as a user of NumPy, JAX or Numba writes them, with each library's default settings.

measure.py runs this like a Futhark executable: values on standard input and output, and microseconds in a file.
"""

import argparse
import functools
import importlib
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from values import Array, decode, encode

Kernels = dict[str, Callable[..., Any]]
f32 = np.float32

WHOLE_ARRAY = ("blackscholes", "softmax", "gravity", "matmul", "cumsum", "total")
LIBRARIES = {
    "numpy": WHOLE_ARRAY,
    "jax": (*WHOLE_ARRAY, "mandel", "kepler", "pic", "heat"),
    "numba": ("blackscholes", "softmax", "gravity", "cumsum", "total", "mandel", "kepler", "pic", "heat"),
}
CND = tuple(map(f32, (0.31938153, -0.356563782, 1.781477937, -1.821255978, 1.330274429)))


def whole_array_kernels(xp: Any) -> Kernels:
    def cnd(d: Any) -> Any:
        k = 1 / (1 + 0.2316419 * xp.abs(d))
        p = k * (CND[0] + k * (CND[1] + k * (CND[2] + k * (CND[3] + k * CND[4]))))
        c = 0.3989422804 * xp.exp(-0.5 * d * d) * p
        return xp.where(d > 0, 1 - c, c)

    def blackscholes(s: Any, x: Any, t: Any) -> Any:
        vt = 0.3 * xp.sqrt(t)
        d1 = (xp.log(s / x) + 0.065 * t) / vt
        return s * cnd(d1) - x * xp.exp(-0.02 * t) * cnd(d1 - vt)

    def softmax(a: Any) -> Any:
        e = xp.exp(a - a.max(1, keepdims=True))
        return e / e.sum(1, keepdims=True)

    def gravity(p: Any, m: Any) -> Any:
        d = [p[None, :, k] - p[:, None, k] for k in range(3)]
        r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 0.01
        s = m / (r2 * xp.sqrt(r2))
        return xp.stack([(c * s).sum(1) for c in d], 1)

    builtin = {"matmul": xp.matmul, "cumsum": xp.cumsum, "total": xp.dot}
    return {f.__name__: f for f in (blackscholes, softmax, gravity)} | builtin


def jax_kernels(jax: Any) -> Kernels:
    jnp, lax = jax.numpy, jax.lax

    def mandel(n: int, limit: int) -> Any:
        def escape(cx: Any, cy: Any) -> Any:
            return lax.while_loop(
                lambda s: (s[2] < limit) & (s[0] * s[0] + s[1] * s[1] < 4),
                lambda s: (s[0] * s[0] - s[1] * s[1] + cx, 2 * s[0] * s[1] + cy, s[2] + 1),
                (f32(0), f32(0), np.int32(0)),
            )[2]

        steps = 3 * jnp.arange(n, dtype=f32) / n
        return jax.vmap(jax.vmap(escape, (0, None)), (None, 0))(steps - 2, steps - 1.5)

    def kepler(m: Any, e: Any) -> Any:
        def step(state: Any) -> Any:
            x, _, i = state
            d = (x - e * jnp.sin(x) - m) / (1 - e * jnp.cos(x))
            return x - d, d, i + 1

        return lax.while_loop(lambda s: (jnp.abs(s[1]) > 1e-12) & (s[2] < 50), step, (m, 1.0, 0))[0]

    def pic(x: Any, v: Any, e: Any) -> Any:
        g, i = len(e), x.astype(np.int32)
        w = x - i
        v = v + 0.1 * (e[i] * (1 - w) + e[(i + 1) % g] * w)
        x = x + 0.1 * v
        x = jnp.where(x < 0, x + g, jnp.where(x >= g, x - g, x))
        return x, v, jnp.zeros(g, f32).at[x.astype(np.int32)].add(1)

    def heat(steps: int, start: Any) -> Any:
        def step(_: Any, u: Any) -> Any:
            around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
            return u.at[1:-1, 1:-1].add(0.2 * (around - 4 * u[1:-1, 1:-1]))

        return lax.fori_loop(0, steps, step, start)

    return whole_array_kernels(jnp) | {"mandel": mandel, "kepler": jax.vmap(kepler), "pic": pic, "heat": heat}


def loop_kernels(compiled: Callable[[Any], Any]) -> Kernels:
    def mandel(n: int, limit: int) -> Array:
        out = np.empty((n, n), np.int32)
        for r in range(n):
            for c in range(n):
                cx, cy = f32(-2) + f32(3) * f32(c) / f32(n), f32(-1.5) + f32(3) * f32(r) / f32(n)
                x, y, i = f32(0), f32(0), 0
                while i < limit and x * x + y * y < f32(4):
                    x, y, i = x * x - y * y + cx, f32(2) * x * y + cy, i + 1
                out[r, c] = i
        return out

    def kepler(ms: Array, es: Array) -> Array:
        out = np.empty_like(ms)
        for k in range(len(ms)):
            x, d, i = ms[k], 1.0, 0
            while abs(d) > 1e-12 and i < 50:
                d = (x - es[k] * math.sin(x) - ms[k]) / (1 - es[k] * math.cos(x))
                x, i = x - d, i + 1
            out[k] = x
        return out

    def scalar_cnd(d: Any) -> Any:
        k = f32(1) / (f32(1) + f32(0.2316419) * abs(d))
        p = k * (CND[0] + k * (CND[1] + k * (CND[2] + k * (CND[3] + k * CND[4]))))
        c = f32(0.3989422804) * np.exp(f32(-0.5) * d * d) * p
        return f32(1) - c if d > 0 else c

    cnd = compiled(scalar_cnd)

    def blackscholes(s: Array, x: Array, t: Array) -> Array:
        out = np.empty_like(s)
        for i in range(len(s)):
            vt = f32(0.3) * np.sqrt(t[i])
            d1 = (np.log(s[i] / x[i]) + f32(0.065) * t[i]) / vt
            out[i] = s[i] * cnd(d1) - x[i] * np.exp(f32(-0.02) * t[i]) * cnd(d1 - vt)
        return out

    def softmax(a: Array) -> Array:
        out = np.empty_like(a)
        for i in range(a.shape[0]):
            most, total = a[i].max(), f32(0)
            for j in range(a.shape[1]):
                out[i, j] = np.exp(a[i, j] - most)
                total += out[i, j]
            for j in range(a.shape[1]):
                out[i, j] /= total
        return out

    def gravity(p: Array, m: Array) -> Array:
        out, xs, ys, zs = np.empty_like(p), p[:, 0].copy(), p[:, 1].copy(), p[:, 2].copy()
        for i in range(len(m)):
            ax, ay, az = f32(0), f32(0), f32(0)
            for j in range(len(m)):
                dx, dy, dz = xs[j] - xs[i], ys[j] - ys[i], zs[j] - zs[i]
                r2 = dx * dx + dy * dy + dz * dz + f32(0.01)
                s = m[j] / (r2 * np.sqrt(r2))
                ax, ay, az = ax + dx * s, ay + dy * s, az + dz * s
            out[i, 0], out[i, 1], out[i, 2] = ax, ay, az
        return out

    def cumsum(xs: Array) -> Array:
        out, total = np.empty_like(xs), f32(0)
        for i in range(len(xs)):
            total += xs[i]
            out[i] = total
        return out

    def pic(xs: Array, vs: Array, e: Array) -> tuple[Array, Array, Array]:
        g = len(e)
        new_xs, new_vs, charge = np.empty_like(xs), np.empty_like(vs), np.zeros(g, f32)
        for k in range(len(xs)):
            i = int(xs[k])
            w = xs[k] - f32(i)
            v = vs[k] + f32(0.1) * (e[i] * (f32(1) - w) + e[(i + 1) % g] * w)
            x = xs[k] + f32(0.1) * v
            x = x + f32(g) if x < 0 else x - f32(g) if x >= f32(g) else x
            new_xs[k], new_vs[k] = x, v
            charge[int(x)] += f32(1)
        return new_xs, new_vs, charge

    def heat(steps: int, start: Array) -> Array:
        u, later = start.copy(), start.copy()
        for _ in range(steps):
            for i in range(1, u.shape[0] - 1):
                for j in range(1, u.shape[1] - 1):
                    around = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]
                    later[i, j] = u[i, j] + f32(0.2) * (around - f32(4) * u[i, j])
            u, later = later, u
        return u

    def total(a: Array, b: Array) -> np.float32:
        result = f32(0)
        for i in range(len(a)):
            result += a[i] * b[i]
        return result

    return {f.__name__: compiled(f) for f in (mandel, kepler, blackscholes, softmax, gravity, cumsum, pic, heat, total)}


def prepare(library: str, kernel: str, inputs: list[Array]) -> Callable[[], Any]:
    """A call of the kernel on inputs that the library already holds. Whole numbers come first among them."""
    module = importlib.import_module(library)
    numbers = [int(value) for value in inputs if value.ndim == 0]
    arrays = [value.copy() for value in inputs if value.ndim > 0]  # the input is not aligned
    if library == "jax":
        module.config.update("jax_enable_x64", any(array.dtype == np.float64 for array in arrays))
        module.config.update("jax_platforms", "cpu")
        traced = module.jit(functools.partial(jax_kernels(module)[kernel], *numbers))
        held = [module.numpy.asarray(array) for array in arrays]
        return lambda: module.block_until_ready(traced(*held))
    kernels = whole_array_kernels(np) if library == "numpy" else loop_kernels(module.njit(error_model="numpy"))
    return functools.partial(kernels[kernel], *numbers, *arrays)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=LIBRARIES)
    parser.add_argument("kernel")
    parser.add_argument("-r", dest="runs", type=int, required=True)
    parser.add_argument("-t", dest="times", type=Path, required=True)
    options = parser.parse_args()
    call = prepare(options.library, options.kernel, list(decode(sys.stdin.buffer.read())))
    result = call()
    with options.times.open("w") as times:
        for _ in range(options.runs):
            began = time.perf_counter_ns()
            call()
            print((time.perf_counter_ns() - began) // 1000, file=times)
    for value in result if isinstance(result, tuple) else (result,):
        sys.stdout.buffer.write(encode(np.asarray(value)) + b"\n")


if __name__ == "__main__":
    main()
