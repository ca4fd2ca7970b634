# The libraries that CL_AGENT names, and the .icd file that makes any loader honour it.

ifneq ($(HAVE_OPENCL),)
CODEXL := $(LIBRARIES)/libcalltap-codexl.so
CL_AGENTS := $(LIBRARIES)/libCLProfileAgent.so $(LIBRARIES)/libCLOccupancyAgent.so
BOOTSTRAP := $(LIBRARIES)/libcalltap-bootstrap.so

programs: $(CL_AGENTS) $(BUILD)/etc/OpenCL/vendors/calltap.icd

$(call inside,agents/codexl/loader.c): INSIDE_FLAGS += -O2 -foptimize-sibling-calls -fno-stack-protector

# These libraries have no runtime to find functions for them. Linked to stand-ins with no versions, they
# take each function from wherever the program's glibc has it.
UNVERSIONED := $(addprefix $(BUILD)/objects/inside/,libdl.so.2 libpthread.so.0)
%/libdl.so.2: FUNCTIONS := dladdr dlerror dlopen dlsym dlvsym
%/libpthread.so.0: FUNCTIONS := pthread_once
$(UNVERSIONED): $(CONFIGURATION)
	@mkdir -p $(@D)
	printf 'void %s(void) {}\n' $(FUNCTIONS) | $(CC) -shared -nostdlib -fPIC -Wl,-soname,$(@F) -x c - -o $@

$(CODEXL): $(call inside,agents/codexl/loader.c agents/codexl/spawn.c agents/codexl/tickets.c agents/opencl/exports.c) $(UNVERSIONED) $(SHARED_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_INSIDE) -Wl,-soname,$(@F) $^

# As an auxiliary filter, it comes before the OpenCL loader when one of these is preloaded.
$(LIBRARIES)/libCLOccupancyAgent.so: WANTED := -DWANTED=CODEXL_OCCUPANCY
$(CL_AGENTS): agents/codexl/wanted.c $(CODEXL)
	$(LINK_INSIDE) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(INSIDE_FLAGS) $(WANTED) \
		-Wl,-rpath,'$$ORIGIN',--auxiliary,$(notdir $(CODEXL)) $^

$(BOOTSTRAP): $(call inside,agents/codexl/bootstrap.c agents/codexl/spawn.c) $(UNVERSIONED) $(SHARED_ARCHIVE)
	@mkdir -p $(@D)
	$(LINK_INSIDE) $^

$(BUILD)/etc/OpenCL/vendors/calltap.icd: $(BOOTSTRAP)
	@mkdir -p $(@D)
	echo '$(abspath $<)' >$@
endif
