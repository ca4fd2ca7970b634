# What is installed beside the programs; installing; and the two kinds of package.

SHARE := $(BUILD)/share
STAGE := $(BUILD)/stage
MANIFEST := share/calltap/installed-files
MAINTAINER ?= $(shell git config user.name || id -un) <$(shell git config user.email || echo $$(id -un)@localhost)>
DIST := calltap-$(VERSION)-linux-$(shell uname -m)

# The libraries that are loaded only when they are needed, and so are in no DT_NEEDED.
LOADED_LIBRARIES := $(if $(HAVE_LIBPFM),-lpfm) -lffi

.PHONY: install uninstall deb dist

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

$(STAGE)/starter: packaging/starter.c launcher/exports.list
	@mkdir -p $(@D)
	$(CC) $(BASE_FLAGS) $(WARNINGS) $(CFLAGS) -U_FORTIFY_SOURCE $(UNPACKED) $< -o $@ \
		-Wl,--wrap,__libc_start_main,--dynamic-list,launcher/exports.list

dist: all $(STAGE)/loaded $(STAGE)/starter ## Build a tarball in build/, with the libraries that it needs
	@rm -rf $(STAGE)/$(DIST)
	@packaging/install.sh "$(BUILD)" $(STAGE)/$(DIST) "" $(MANIFEST)
	@packaging/bundle.sh $(STAGE)/$(DIST) $(STAGE)/loaded $(STAGE)/starter
	@tar -C $(STAGE) --owner=0 --group=0 -czf $(BUILD)/$(DIST).tar.gz $(DIST)
	@echo "Wrote $(BUILD)/$(DIST).tar.gz"
