# The viewer's scripts and styles are compiled into calltap, and checked by `make lint`.

MISSING_HEADERS := $(strip $(MISSING_HEADERS) $(if $(call has_header,zlib.h),,zlib.h))
READER_LIBS += -lz

VIEWER_SOURCES := $(sort $(wildcard $(addprefix report/viewer/,scripts/*.js scripts/*/*.js styles/*.css)))

$(call outside,report/viewer/page.c) $(BUILD)/tidy/report/viewer/page.c.ok: $(BUILD)/generated/viewer_sources.def

# The directories are prerequisites too, so that a file that is removed leaves the page.
$(BUILD)/generated/viewer_sources.def: $(VIEWER_SOURCES) $(sort $(dir $(VIEWER_SOURCES)))
	@mkdir -p $(@D)
	@for file in $(VIEWER_SOURCES); do \
		echo "{\"$${file$(HASH)report/viewer/}\", (const unsigned char[]){"; \
		od -An -v -tu1 $$file | sed 's/[0-9][0-9]*/&,/g'; \
		echo '0}},'; \
	done >$@

.PHONY: lint-viewer
lint: lint-viewer
# Debian's eslint needs this where Node itself is not Debian's.
lint-viewer: export NODE_PATH := /usr/share/nodejs
lint-viewer:
	eslint --format unix --max-warnings 0 report/viewer/scripts
	tsc --project report/viewer
