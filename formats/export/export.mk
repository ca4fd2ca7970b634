MISSING_HEADERS := $(strip $(MISSING_HEADERS) $(if $(call has_header,otf2/otf2.h),,otf2/otf2.h))
READER_LIBS += -lopen-trace-format2
