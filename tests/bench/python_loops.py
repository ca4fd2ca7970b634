"""Tight loops of PyOpenCL and mpi4py. Each prints the nanoseconds of a turn in its best batch."""

import sys
import time

import numpy


def fastest(batch, turns):
    times = []
    for _ in range(40):
        start = time.perf_counter_ns()
        batch(turns)
        times.append((time.perf_counter_ns() - start) / turns)
    return min(times)


def launches():
    import pyopencl
    context = pyopencl.create_some_context(False)
    queue = pyopencl.CommandQueue(context)
    kernel = pyopencl.Program(context, "kernel void bump(global int *x) { *x += 1; }").build().bump
    buffer = pyopencl.Buffer(context, pyopencl.mem_flags.READ_WRITE, 4)

    def batch(turns):
        for _ in range(turns):
            kernel(queue, (1,), None, buffer)
        queue.finish()

    print(fastest(batch, 500))


def round_trips():
    from mpi4py import MPI
    world, data = MPI.COMM_WORLD, numpy.zeros(1)
    other = 1 - world.rank

    def batch(turns):
        for _ in range(turns):
            if other == 1:
                world.Send(data, other)
            world.Recv(data, other)
            if other == 0:
                world.Send(data, other)

    result = fastest(batch, 3000)
    if world.rank == 0:
        print(result)


globals()[sys.argv[1]]()
