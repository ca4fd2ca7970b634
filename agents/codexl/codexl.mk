# The libraries that CL_AGENT names, and the .icd file that makes any loader honour it.

ifneq ($(HAVE_OPENCL),)
CODEXL := $(LIBRARIES)/libcalltap-codexl.so
CL_AGENTS := $(LIBRARIES)/libCLProfileAgent.so $(LIBRARIES)/libCLOccupancyAgent.so
BOOTSTRAP := $(LIBRARIES)/libcalltap-bootstrap.so

programs: $(CL_AGENTS) $(BUILD)/etc/OpenCL/vendors/calltap.icd

$(call inside,agents/codexl/loader.c): INSIDE_FLAGS += -O2 -foptimize-sibling-calls -fno-stack-protector

$(CODEXL): $(call inside,agents/codexl/loader.c agents/codexl/spawn.c agents/codexl/tickets.c agents/opencl/exports.c) $(SHARED_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_INSIDE) -Wl,-soname,$(@F) $^

# As an auxiliary filter, it comes before the OpenCL loader when one of these is preloaded.
$(LIBRARIES)/libCLOccupancyAgent.so: WANTED := -DWANTED=CODEXL_OCCUPANCY
$(CL_AGENTS): agents/codexl/wanted.c $(CODEXL)
	$(LINK_INSIDE) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(INSIDE_FLAGS) $(WANTED) \
		-Wl,-rpath,'$$ORIGIN',--auxiliary,$(notdir $(CODEXL)) $^

$(BOOTSTRAP): $(call inside,agents/codexl/bootstrap.c agents/codexl/spawn.c) $(SHARED_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_INSIDE) $^

$(BUILD)/etc/OpenCL/vendors/calltap.icd: $(BOOTSTRAP)
	@mkdir -p $(@D)
	echo '$(abspath $<)' >$@
endif
