# --config is read with expat, and has an example.

READER_LIBS += -lexpat

all: $(BUILD)/share/calltap/pdt_configuration.xml

$(BUILD)/share/calltap/pdt_configuration.xml: samples/pdt_configuration.xml
	install -D -m 644 $< $@

$(BUILD)/tests/fuzz/tracing: $(call outside,$(wildcard launcher/record/tracing/*.c))
