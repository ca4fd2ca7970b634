# --trace pthread records OpenMP's locks too, and both agents tell of contention in one way.
$(LIBRARIES)/libcalltap-pthread.so: $(call inside,$(addprefix agents/openmp/,locks.c binding.c))
$(LIBRARIES)/libcalltap-openmp.so: $(call inside,agents/pthread/contention.c)

$(LIBRARIES)/libcalltap.so $(LIBRARIES)/libcalltap-pthread.so $(LIBRARIES)/libcalltap-openmp.so: \
	private LINK_INSIDE += -Wl,--version-script,agents/openmp/versions.map
$(call inside,agents/openmp/locks.c): agents/openmp/versions.map

# LLVM's runtime tells tools its caller's address, and so is reached by tail calls.
$(call inside,$(addprefix agents/openmp/,gomp.c loops.c)): \
	INSIDE_FLAGS += -O2 -foptimize-sibling-calls -fno-stack-protector
