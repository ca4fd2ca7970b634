# The samples, each built where its tools are installed.

JNA_JAR ?= /usr/share/java/jna.jar
MPICC ?= mpicc
SAMPLE_FLAGS := -O2 -g -D_GNU_SOURCE $(WARNINGS)

SAMPLES := $(BUILD)/samples/threads $(BUILD)/samples/transfers \
	$(if $(filter /%,$(shell $(CC) -print-file-name=libgomp.so 2>/dev/null)),$(BUILD)/samples/openmp) \
	$(if $(and $(HAVE_OPENCL),$(filter /%,$(shell $(CC) -print-file-name=libOpenCL.so 2>/dev/null))),$(BUILD)/samples/opencl $(BUILD)/samples/frames) \
	$(if $(and $(shell command -v $(MPICC)),$(wildcard /usr/lib/*/openmpi/include/mpi.h /usr/include/*/mpi*/mpi.h)),$(BUILD)/samples/mpi) \
	$(if $(and $(shell command -v javac),$(wildcard $(JNA_JAR))),$(BUILD)/samples/java/run.sh)

.PHONY: samples
samples: $(SAMPLES) ## Build the samples into build/samples/

$(BUILD)/samples/threads $(BUILD)/samples/transfers: $(BUILD)/%: %.c
	@mkdir -p $(@D)
	$(CC) $(SAMPLE_FLAGS) $< -o $@ -pthread

$(BUILD)/samples/openmp: samples/openmp.c
	@mkdir -p $(@D)
	$(CC) $(SAMPLE_FLAGS) -fopenmp $< -o $@

$(BUILD)/samples/opencl $(BUILD)/samples/frames: $(BUILD)/%: %.c
	@mkdir -p $(@D)
	$(CC) $(SAMPLE_FLAGS) $< -o $@ -lOpenCL

$(BUILD)/samples/mpi: samples/mpi.c
	@mkdir -p $(@D)
	$(MPICC) $(SAMPLE_FLAGS) $< -o $@

$(BUILD)/samples/java/run.sh: $(wildcard samples/java/*)
	@mkdir -p $(@D)
	javac -cp $(JNA_JAR) -d $(@D) $(filter %.java,$^)
	cp samples/java/run.sh $@

# A second make sees what the first step installed.
demo: ## Install what is missing, build, and profile the samples
	@.ci/packages build demo
	@$(MAKE) --no-print-directory -s -j$(shell nproc) all samples
	@samples/demo.sh $(BUILD)

deps: ## Install the packages that building needs
	@.ci/packages build
