# `make help` lists the targets.

VERSION := 0.1.0

BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3

LIBRARIES := $(BUILD)/lib/calltap
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wmissing-prototypes $(WERROR)
BASE_FLAGS := -std=gnu11 -D_GNU_SOURCE -DVERSION='"$(VERSION)"' -I. -I$(BUILD)/generated

HASH := \#
has_header = $(shell echo '$(HASH)include <$(1)>' | $(CC) $(CPPFLAGS) -E -x c - >/dev/null 2>&1 && echo yes)
REQUIRED_HEADERS := lz4.h xxhash.h sqlite3.h elfutils/libdwfl.h ffi.h libunwind.h expat.h zlib.h \
	$(if $(call has_header,demangle.h),,libiberty/demangle.h)
MISSING_HEADERS := $(strip $(foreach header,$(REQUIRED_HEADERS),$(if $(call has_header,$(header)),,$(header))))
HAVE_OPENCL := $(call has_header,CL/cl.h)
HAVE_LIBPFM := $(call has_header,perfmon/pfmlib.h)
HAVE_XLSX := $(call has_header,xlsxwriter.h)
BASE_FLAGS += $(if $(HAVE_LIBPFM),-DHAVE_LIBPFM) $(if $(HAVE_XLSX),,-DWITHOUT_XLSX)
# It is loaded when it is needed, and must be the version that ffi.h describes.
LIBFFI := $(shell readelf -d "$$($(CC) -print-file-name=libffi.so)" 2>/dev/null | grep -o 'libffi[.]so[.0-9]*')
BASE_FLAGS += -DLIBFFI='"$(or $(LIBFFI),libffi.so.8)"'

AGENTS := pthread openmp mpi user wait $(if $(HAVE_OPENCL),opencl)
# These are not in libcalltap.so.
OPTIONAL_AGENTS := os timer $(if $(filter x86_64-% aarch64-%,$(shell $(CC) -dumpmachine 2>/dev/null)),call)

WRITER_SOURCES := $(addprefix formats/trace/,chunk.c entry.c prototype.c)
RUNTIME_SOURCES := $(wildcard preload/*.c agents/counters/*.c agents/python/*.c agents/java/*.c)
READER_SOURCES := $(wildcard common/*.c languages/*.c support/*.c formats/*/*.c analysis/*/*.c report/*/*.c)
LAUNCHER_SOURCES := $(wildcard launcher/*/*.c launcher/*/*/*.c)

# Code for the traced process is built apart from the rest, so that the rest can be sanitized.
inside = $(patsubst %.c,$(BUILD)/objects/inside/%.o,$(1))
outside = $(patsubst %.c,$(BUILD)/objects/outside/%.o,$(1))
agent_objects = $(call inside,$(wildcard agents/$(1)/*.c))

SHARED_ARCHIVE := $(BUILD)/objects/inside/shared.a
AGENT_LIBRARIES := $(patsubst %,$(LIBRARIES)/libcalltap-%.so,$(AGENTS) $(OPTIONAL_AGENTS))
ALL_LIBRARIES := $(LIBRARIES)/libcalltap.so $(LIBRARIES)/libcalltap-core.so $(AGENT_LIBRARIES)
READER_LIBS := -lsqlite3 -ldw -lelf -llz4 $(if $(HAVE_XLSX),-lxlsxwriter) -liberty -pthread -ldl

# Vectorized, a structure that came in two registers is stored twice and loaded once, which stalls.
INSIDE_FLAGS := -fPIC -fvisibility=hidden -ftls-model=initial-exec -fasynchronous-unwind-tables \
	-ffunction-sections -fdata-sections -U_FORTIFY_SOURCE -fno-tree-slp-vectorize
# Loaders before glibc 2.36 refuse packed relocations, which some distributions' flags ask for.
UNPACKED := $(shell $(CC) -Wl,--help 2>/dev/null | grep -q nopack-relative && echo -Wl,-z,nopack-relative-relocs)
LINK_INSIDE = $(CC) $(CFLAGS) $(LDFLAGS) $(UNPACKED) -shared -o $@ -Wl,-z,defs,-z,now,-z,nodelete,-Bsymbolic \
	-Wl,--gc-sections,--exclude-libs,ALL,--version-script,preload/exports.map,-O1,-rpath,'$$ORIGIN/bundled'

.PHONY: all programs aarch64 help deps demo test check bench fuzz sanitized format lint docs clean
.DELETE_ON_ERROR:
.SECONDEXPANSION:

all: programs ## Build into build/; installs nothing
	$(if $(HAVE_OPENCL),,@echo "Left out: the OpenCL agent, for want of CL/cl.h (package opencl-c-headers)")
	$(if $(HAVE_LIBPFM),,@echo "Left out: counters beyond the defaults, for want of libpfm4 (package libpfm4-dev)")
	$(if $(HAVE_XLSX),,@echo "Left out: xlsx workbooks, for want of libxlsxwriter (package libxlsxwriter-dev)")

# All that a cross-build can make, since none of it has to run.
programs: $(BUILD)/bin/calltap $(ALL_LIBRARIES) $(LIBRARIES)/32/.built

help: ## List the targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 11

# Everything is built again when what is installed changes what is built.
CONFIGURATION := $(BUILD)/objects/configuration-$(subst $(eval) ,-,$(AGENTS) pfm$(HAVE_LIBPFM) xlsx$(HAVE_XLSX))
$(CONFIGURATION): Makefile
	$(if $(MISSING_HEADERS),$(error Missing headers: $(MISSING_HEADERS). `make deps` installs their packages; see docs/installing.md))
	@mkdir -p $(@D) && rm -f $(@D)/configuration-* && touch $@

$(BUILD)/objects/inside/%.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(INSIDE_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/objects/outside/%.o: %.c $(CONFIGURATION)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) $(SANITIZE) -MMD -MP -c $< -o $@

# dlsym must be reached by a tail call, whatever CFLAGS say.
$(call inside,preload/loader.c): INSIDE_FLAGS += -O2 -foptimize-sibling-calls -fno-stack-protector

$(call inside,agents/opencl/constants.c): $(BUILD)/generated/opencl_constants.def
$(BUILD)/generated/opencl_constants.def: agents/opencl/constants.awk
	@mkdir -p $(@D)
	echo '$(HASH)include <CL/cl.h>' | $(CC) $(CPPFLAGS) -DCL_TARGET_OPENCL_VERSION=300 -E -dD -x c - | awk -f $< >$@

$(call inside,common/system.c) $(call outside,common/system.c) $(BUILD)/tidy/common/system.c.ok: $(BUILD)/generated/errno_names.def
$(BUILD)/generated/errno_names.def:
	@mkdir -p $(@D)
	echo '$(HASH)include <errno.h>' | $(CC) $(CPPFLAGS) -E -dM -x c - | sed -n 's/^.define \(E[A-Z0-9]*\) [0-9]*$$/ERRNO(\1)/p' >$@

$(SHARED_ARCHIVE): $(call inside,$(wildcard common/*.c languages/*.c preload/portable/*.c) $(WRITER_SOURCES))
	@rm -f $@
	$(AR) rcs $@ $^

# One library starts faster than several. It has the core's name, so no process gets two runtimes.
# The code that every process runs is linked together, and first, so that it takes few page faults.
$(LIBRARIES)/libcalltap.so: $(foreach agent,$(AGENTS),$(call agent_objects,$(agent)))
$(LIBRARIES)/libcalltap.so $(LIBRARIES)/libcalltap-core.so: $(call inside,$(RUNTIME_SOURCES)) $(SHARED_ARCHIVE) preload/exports.map
	@mkdir -p $(@D)
	$(LINK_INSIDE) -nostartfiles -Wl,-soname,libcalltap-core.so,-z,noseparate-code \
		$(call inside,$(RUNTIME_SOURCES)) $(SHARED_ARCHIVE) \
		$(filter-out $(call inside,$(RUNTIME_SOURCES)),$(filter %.o,$^)) $(SHARED_ARCHIVE) -l:liblz4.a

# As an auxiliary filter, the core comes before libc even when only the agent is preloaded.
$(AGENT_LIBRARIES): $(LIBRARIES)/libcalltap-%.so: $$(call agent_objects,$$*) $(LIBRARIES)/libcalltap-core.so
	$(LINK_INSIDE) -Wl,-rpath,'$$ORIGIN',--auxiliary,libcalltap-core.so $^ $(SHARED_ARCHIVE)

# Empty libraries of our names keep a 32-bit program's loader from complaining.
$(LIBRARIES)/32/.built: $(CONFIGURATION)
	@mkdir -p $(@D)
	@for name in $(notdir $(ALL_LIBRARIES)); do \
		$(CC) -m32 -shared -nostdlib -Wl,-z,noexecstack -x c /dev/null -o $(@D)/$$name 2>/dev/null || break; \
	done; touch $@

# `make dist` puts libraries in bundled/. Unlike DT_RUNPATH, DT_RPATH serves what those need too.
$(BUILD)/bin/calltap: $(call outside,$(LAUNCHER_SOURCES) $(READER_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -Wl,--dynamic-list,launcher/exports.list -o $@ $^ $(READER_LIBS) \
		-Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib/calltap/bundled'

clean: ## Remove build/
	rm -rf $(BUILD)

# A directory with rules of its own adds its products to `all`, and its libraries to READER_LIBS.
-include $(wildcard agents/*/*.mk report/*/*.mk launcher/*/*.mk launcher/*/*/*.mk) packaging/packaging.mk samples/samples.mk tests/tests.mk
-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
