# The sampler unwinds other processes' stacks, so it takes libunwind's library for remote use.
READER_LIBS += -lunwind-generic
