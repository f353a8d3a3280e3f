"""A wave spreads through a two-dimensional cell, with Meep."""
# mypy: disable-error-code=import
import argparse

import meep
from stopwatch import steps

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=1000)
options = parser.parse_args()

simulation = meep.Simulation(
    cell_size=meep.Vector3(40, 20), resolution=40,
    sources=[meep.Source(meep.ContinuousSource(frequency=0.5), meep.Ez, meep.Vector3(0.1, 0.1))],
    chunk_layout=meep.BinaryPartition(data=[(meep.X, 0), 0, 1]))
simulation.init_sim()
for _ in steps(options.steps):
    simulation.fields.step()
simulation.print_times()
