# Tests, linters, fuzzers and benchmarks. The end-to-end tests compile their own programs.

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
FUZZERS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 30
FUZZ_CORPUS ?= $(BUILD)/fuzz/corpus
JOBS := -j$(shell nproc)

test: ## Install what is missing, build, and run every test
	@.ci/packages build demo test
	@.ci/libc++ $(BUILD)/libc++
	@$(MAKE) --no-print-directory -s $(JOBS) all samples sanitized
	@$(MAKE) --no-print-directory check

check: all samples sanitized ## Run every test, and install nothing
	CALLTAP_TEST_BUILD="$(abspath $(BUILD))" $(PYTHON) -m pytest tests -q -rs \
		$(shell $(PYTHON) -c 'import xdist; print("-n3 --dist=loadgroup")' 2>/dev/null) $(PYTEST_FLAGS)

aarch64: ## Cross-build for aarch64, and run the pthread tests under qemu-user
	@.ci/packages aarch64
	@tests/aarch64.sh $(BUILD)/aarch64

# The readers again, under ASan and UBSan. The agents cannot be: they live in other programs.
sanitized:
	@$(MAKE) --no-print-directory BUILD=$(BUILD)/sanitized SANITIZE='$(SANITIZERS) -O1 -g1' \
		$(BUILD)/sanitized/bin/calltap $(if $(call has_header,cmocka.h),$(UNIT_TESTS:$(BUILD)/%=$(BUILD)/sanitized/%))

$(UNIT_TESTS): $(BUILD)/%: $(BUILD)/objects/outside/%.o $(call outside,$(READER_SOURCES))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZE) $(LDFLAGS) -o $@ $^ $(READER_LIBS) -lcmocka

# The decoders are fuzzed alone, and so are linked with nothing that builds a table.
$(FUZZERS): $(BUILD)/%: $(BUILD)/objects/outside/%.o \
		$(call outside,$(wildcard tests/fuzz/shared/*.c common/*.c support/*.c formats/trace/*.c))
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(READER_LIBS)

$(addprefix $(BUILD)/tests/fuzz/,translation typed tracing): $(call outside,$(READER_SOURCES))

# Putting an input together is not what a fuzzer should explore.
$(call outside,tests/fuzz/shared/input.c): override SANITIZE := $(SANITIZERS)

fuzzers:
	@$(MAKE) --no-print-directory -s $(JOBS) CC=clang BUILD=$(BUILD)/fuzz \
		SANITIZE='$(SANITIZERS) -fsanitize=fuzzer-no-link' $(FUZZERS:$(BUILD)/%=$(BUILD)/fuzz/%)

fuzz: all samples ## Fuzz each parser, or those of ONLY, for FUZZ_SECONDS, with clang's libFuzzer
	@.ci/packages build fuzz
	@$(MAKE) --no-print-directory fuzzers
	@$(PYTHON) tests/fuzz/fuzz.py $(BUILD) $(FUZZ_CORPUS) $(FUZZ_SECONDS) $(ONLY)

$(BUILD)/tests/bench/mutex: tests/bench/mutex.c tests/bench/turns.h
	@mkdir -p $(@D)
	$(CC) -O2 -g $(WARNINGS) $< -o $@ -pthread

$(BUILD)/tests/bench/floor.so: tests/bench/floor.c $(SHARED_ARCHIVE)
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) -fPIC -shared $^ -o $@

bench: all samples $(BUILD)/tests/bench/mutex $(BUILD)/tests/bench/floor.so ## Measure speed and memory beside a floor and a peer
	@.ci/packages bench
	@$(PYTHON) tests/bench/bench.py $(BUILD) $(ONLY)

C_FILES = $(shell find agents analysis common formats include languages launcher preload report samples support tests -name '*.[ch]' -o -name '*.cpp')

format: ## Format the C files
	clang-format -i $(C_FILES)

TIDY_STAMPS = $(patsubst %,$(BUILD)/tidy/%.ok,$(filter %.c %.cpp,$(C_FILES)))

$(BUILD)/tidy/%.ok: % $(BUILD)/generated/opencl_constants.def $(wildcard .clang-tidy tests/.clang-tidy)
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(if $(filter %.c,$<),$(BASE_FLAGS),-std=gnu++20) -Iinclude \
		$(patsubst -I%,-isystem %,$(filter -I%,$(shell mpicc.mpich -show))) >$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint: $$(TIDY_STAMPS) ## Run clang-format, clang-tidy, flake8 and shellcheck
	clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m flake8 tests
	shellcheck .ci/* $(shell find packaging samples tests -name '*.sh' -o -name '*.bash')

docs: all ## Write the reference pages that follow from the declarations
	$(BUILD)/bin/calltap info --tables >docs/tables.md
	$(BUILD)/bin/calltap info --commands >docs/commands.md
