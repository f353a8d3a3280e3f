"""Diffusion across a long, narrow duct, by a spectral method with mpi4py-fft. The transforms are
short, and each of a step's two transposes the whole grid."""
# mypy: disable-error-code=import
from mpi4py import MPI
from mpi4py_fft import PFFT, newDistArray
from stopwatch import steps, timed

fft = PFFT(MPI.COMM_WORLD, (8, 8, 1024), axes=(0, 1), dtype=complex, grid=(-1, 1, 1))
field = newDistArray(fft, False, val=1)
first, second = fft.xfftn
transpose = fft.transfer[0]

for _ in steps(4500):
    with timed("transforms"):
        first.forward(field)
    with timed("transposes"):
        transpose.forward(first.forward.output_array, second.forward.input_array)
    with timed("transforms"):
        second.forward()[...] *= 0.999
        second.backward()
    with timed("transposes"):
        transpose.backward(second.backward.output_array, first.backward.input_array)
    with timed("transforms"):
        first.backward(output_array=field)
