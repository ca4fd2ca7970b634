# What is installed beside the programs; installing; and the two kinds of package.

SHARE := $(BUILD)/share
STAGE := $(BUILD)/stage
MANIFEST := share/calltap/installed-files
MAINTAINER ?= $(shell git config user.name || id -un) <$(shell git config user.email || echo $$(id -un)@localhost)>
DIST := calltap-$(VERSION)-linux-$(shell uname -m)
GPU_CHECK := $(DIST:calltap-%=calltap-gpu-check-%)

# The libraries that are loaded only when they are needed, and so are in no DT_NEEDED.
LOADED_LIBRARIES := $(if $(HAVE_LIBPFM),-lpfm) -lffi

.PHONY: install uninstall deb dist gpu-check

all: $(SHARE)/man/man1/calltap.1 $(SHARE)/pkgconfig/calltap.pc \
	$(SHARE)/bash-completion/completions/calltap $(SHARE)/zsh/site-functions/_calltap \
	$(addprefix $(SHARE)/doc/calltap/,README.md LICENSE CONTRIBUTING.md $(wildcard docs/*))

$(SHARE)/man/man1/calltap.1: $(BUILD)/bin/calltap
	@mkdir -p $(@D)
	for command in $$($< --complete); do $< info --manual $$command >$(@D)/calltap-$$command.1 || exit; done
	$< info --manual calltap >$@

$(SHARE)/pkgconfig/calltap.pc: packaging/calltap.pc Makefile
	@mkdir -p $(@D)
	sed 's/@VERSION@/$(VERSION)/' $< >$@

$(SHARE)/bash-completion/completions/calltap: packaging/calltap.bash
	install -D -m 644 $< $@

$(SHARE)/zsh/site-functions/_calltap: packaging/calltap.zsh
	install -D -m 644 $< $@

$(SHARE)/doc/calltap/%: %
	install -D -m 644 $< $@

install: all ## Install under PREFIX, inside DESTDIR
	@packaging/install.sh "$(BUILD)" "$(DESTDIR)" "$(PREFIX)" $(MANIFEST)

uninstall: ## Remove what `make install` put there
	@packaging/uninstall.sh "$(DESTDIR)$(PREFIX)" $(MANIFEST)

# A program that links to them, so that the tools which follow DT_NEEDED find these too.
$(STAGE)/loaded: $(CONFIGURATION)
	@mkdir -p $(@D)
	echo 'int main(void) { return 0; }' | $(CC) -x c - -o $@ -Wl,--no-as-needed $(LOADED_LIBRARIES)

deb: all $(STAGE)/loaded ## Build a Debian package in build/
	@.ci/packages packaging
	@rm -rf $(STAGE)/deb
	@packaging/install.sh "$(BUILD)" $(STAGE)/deb /usr $(MANIFEST)
	@rm $(STAGE)/deb/usr/$(MANIFEST)
	@packaging/deb.sh $(STAGE)/deb $(STAGE)/loaded $(VERSION) "$(MAINTAINER)" "$(BUILD)"

# For a program that must start on glibc 2.28.
LINK_PORTABLY = $(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) -U_FORTIFY_SOURCE $(UNPACKED) \
	$(filter %.c,$^) -o $@ -Wl,--wrap,__libc_start_main

$(STAGE)/starter: packaging/starter.c packaging/old_start.c launcher/exports.list
	@mkdir -p $(@D)
	$(LINK_PORTABLY) -Wl,--dynamic-list,launcher/exports.list

dist: all $(STAGE)/loaded $(STAGE)/starter ## Build a tarball in build/, with the libraries that it needs
	@rm -rf $(STAGE)/$(DIST)
	@packaging/install.sh "$(BUILD)" $(STAGE)/$(DIST) "" $(MANIFEST)
	@packaging/bundle.sh $(STAGE)/$(DIST) $(STAGE)/loaded $(STAGE)/starter
	@tar -C $(STAGE) --owner=0 --group=0 -czf $(BUILD)/$(DIST).tar.gz $(DIST)
	@echo "Wrote $(BUILD)/$(DIST).tar.gz"

$(STAGE)/workload: tests/gpu/workload.c packaging/old_start.c
	$(if $(HAVE_OPENCL),,$(error The GPU check needs OpenCL to build: install ocl-icd-opencl-dev))
	@mkdir -p $(@D)
	$(LINK_PORTABLY) -lOpenCL

gpu-check: dist $(STAGE)/workload ## Build an archive in build/ that checks calltap on a machine's GPUs
	@rm -rf $(STAGE)/$(GPU_CHECK)
	@cp -al $(STAGE)/$(DIST) $(STAGE)/$(GPU_CHECK)
	@install -m 755 $(STAGE)/workload $(STAGE)/$(GPU_CHECK)/libexec/workload
	@install -m 755 tests/gpu/gpu-check.sh $(STAGE)/$(GPU_CHECK)/gpu-check
	@tar -C $(STAGE) --owner=0 --group=0 -czf $(BUILD)/$(GPU_CHECK).tar.gz $(GPU_CHECK)
	@echo "Wrote $(BUILD)/$(GPU_CHECK).tar.gz; unpack it on the machine, and run $(GPU_CHECK)/gpu-check"
