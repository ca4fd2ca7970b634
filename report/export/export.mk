# OTF2 is left out without libotf2 3. Debian has its own name for that library.
HAVE_OTF2 := $(shell printf '$(HASH)include <otf2/otf2.h>\nint flag = OTF2_COMM_FLAG_NONE;' | \
	$(CC) $(CPPFLAGS) -fsyntax-only -x c - 2>/dev/null && echo yes)
OTF2_IS_DEBIANS := $(filter /%,$(shell $(CC) -print-file-name=libopen-trace-format2.so 2>/dev/null))

ifdef HAVE_OTF2
BASE_FLAGS += -DHAVE_OTF2
READER_LIBS += $(if $(OTF2_IS_DEBIANS),-lopen-trace-format2,-lotf2)
else
.PHONY: without-otf2
all: without-otf2
without-otf2:
	@echo "Left out: export to OTF2, for want of libotf2 3 (package libopen-trace-format2-dev)"
endif

OTF2_CHOICE := $(BUILD)/objects/otf2-$(or $(HAVE_OTF2),no)
$(call outside,$(wildcard report/export/otf2*.c)): $(OTF2_CHOICE)
$(OTF2_CHOICE):
	@mkdir -p $(@D) && rm -f $(@D)/otf2-* && touch $@
