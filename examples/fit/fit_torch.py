"""Fits a pendulum's gravity and damping to measurements with PyTorch: python fit_torch.py [PLOT.png]"""

import futhark_rt.torch
import torch
from experiment import GUESS, STEPS, measure, program, report

device = "cuda" if torch.cuda.is_available() else "cpu"
simulate = futhark_rt.torch.op(program.simulate)

measured = measure(1000)
starts, times, angles = (torch.tensor(array, device=device) for array in measured)
parameters = torch.tensor(GUESS, device=device, requires_grad=True)
optimiser = torch.optim.Adam([parameters], lr=0.05)
for _ in range(300):
    optimiser.zero_grad()
    loss = (simulate(*parameters, starts, times, STEPS) - angles).square().mean()
    loss.backward()
    optimiser.step()

gravity, damping = parameters.tolist()
report(gravity, damping, *measured[1:])
