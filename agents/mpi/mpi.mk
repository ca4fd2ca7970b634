$(call inside,agents/mpi/fortran.c) $(BUILD)/tidy/agents/mpi/fortran.c.ok: $(BUILD)/generated/mpi_bindings.def
$(BUILD)/generated/mpi_bindings.def: agents/mpi/bindings.awk agents/mpi/functions.def
	@mkdir -p $(@D)
	awk -f $^ >$@
