$(LIBRARIES)/libcalltap.so $(LIBRARIES)/libcalltap-pthread.so: \
	private LINK_INSIDE += -Wl,--version-script,agents/pthread/openmp.map
$(call inside,agents/pthread/openmp.c): agents/pthread/openmp.map
