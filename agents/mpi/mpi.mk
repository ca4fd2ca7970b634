$(call inside,agents/mpi/fortran.c) $(BUILD)/tidy/agents/mpi/fortran.c.ok: $(BUILD)/generated/mpi_bindings.def
$(BUILD)/generated/mpi_bindings.def: agents/mpi/bindings.awk agents/mpi/functions.def
	@mkdir -p $(@D)
	awk -f $^ >$@

# A wide load of two words that have just been stored one by one stalls the processor.
$(call agent_objects,mpi): INSIDE_FLAGS += -fno-tree-slp-vectorize
$(call inside,agents/mpi/direct.c): INSIDE_FLAGS += -funroll-loops
