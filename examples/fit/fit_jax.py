"""Fits a pendulum's gravity and damping to measurements with JAX: python fit_jax.py [PLOT.png]"""

import futhark_rt.jax
import jax
import jax.numpy as jnp
from experiment import GUESS, STEPS, measure, program, report

simulate = futhark_rt.jax.op(program.simulate)
starts, times, angles = measure(1000)


def errors(parameters: jax.Array) -> jax.Array:
    return jnp.asarray(simulate(*parameters, starts, times, STEPS) - angles)


def gauss_newton(parameters: jax.Array, _: None) -> tuple[jax.Array, None]:
    step = jnp.linalg.lstsq(jax.jacfwd(errors)(parameters), errors(parameters))[0]
    return parameters - 0.5 * step, None


gravity, damping = jax.lax.scan(gauss_newton, jnp.array(GUESS), length=30)[0].tolist()
report(gravity, damping, times, angles)
