# A program that `calltap optimize` makes faster.

ifneq ($(filter /%,$(shell $(CC) -print-file-name=libsqlite3.a 2>/dev/null)),)
samples bench: $(BUILD)/samples/sqlite_driver
endif

$(BUILD)/samples/sqlite_driver: samples/sqlite_driver.c
	@mkdir -p $(@D)
	$(CC) $(SAMPLE_FLAGS) $< -o $@ -Wl,--emit-relocs -l:libsqlite3.a -lm
