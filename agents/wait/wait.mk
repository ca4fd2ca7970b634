# A call that is not timed is passed on by a tail call, so that the os agent sees its caller.
$(call inside,agents/wait/wait.c): INSIDE_FLAGS += -O2 -foptimize-sibling-calls -fno-stack-protector
