"""PyOpenCL and mpi4py, each with a fault at a line that the tests find by its comment."""

import contextlib
import sys
import time

START = time.monotonic()


def opencl():
    import numpy
    import pyopencl
    import pyopencl.array
    context = pyopencl.create_some_context(False)
    queue = pyopencl.CommandQueue(context)
    source = "kernel void bump(global float *x) { x[get_global_id(0)] += 1; }"
    values = pyopencl.array.to_device(queue, numpy.zeros(64, numpy.float32))
    for _ in range(12):
        kernel = pyopencl.Program(context, source).build(cache_dir=False).bump  # builds
        event = kernel(queue, values.shape, None, values.data)  # launches
    print(values.get()[0])  # reads
    with contextlib.suppress(pyopencl.Error):
        print(event.profile.end)  # fails, as the queue keeps no times


def total(world, value):
    return world.allreduce(value)  # sums


def mpi():
    from mpi4py import MPI
    world = MPI.COMM_WORLD
    # However slowly a busy machine starts the ranks, the fault is the larger part of the run.
    delay = max(0.1, (time.monotonic() - START) / 4)
    for _ in range(5):
        if world.rank == 0:
            time.sleep(delay)  # is late
            world.Send(bytearray(32), 1)  # sends
        else:
            world.Recv(bytearray(32), 0)  # receives
    request = world.Ibarrier()
    while not request.Test():  # polls
        pass
    total(world, 1)  # calls the wrapper


globals()[sys.argv[1]]()
