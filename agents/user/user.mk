# What programs are built with to have trace points.

programs: $(BUILD)/include/calltap.h $(BUILD)/include/calltap.f90

$(BUILD)/include/%: include/%
	install -D -m 644 $< $@

samples: $(BUILD)/samples/regions

$(BUILD)/samples/regions: samples/regions.c $(BUILD)/include/calltap.h
	@mkdir -p $(@D)
	$(CC) $(SAMPLE_FLAGS) -I$(BUILD)/include $< -o $@ -lm
