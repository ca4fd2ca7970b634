/* The parsers of what users type: filters, units, patterns and settings; and prototypes. */
#include "analysis/records/filter.h"
#include "common/settings.h"
#include "common/units.h"
#include "shared/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text OWNED = must(strndup((const char *)data, size));
    struct filter_error error;
    struct settings settings;
    struct prototype prototype;
    struct filter *filter = filter_parse(text, &error);
    if (!filter && error.column > strlen(text))
        abort();
    for (int which = 0; which < FILTER_CLASS_COUNT; which++)
        filter_passes(filter, (enum filter_class)which, &(struct filter_subject){.function = text});
    filter_free(filter);
    parse_duration(text, &(uint64_t){0});
    parse_size(text, &(uint64_t){0});
    settings_read((char *[]){text, NULL}, &settings);
    span_matches_any(span_of("pthread_mutex_lock"), text);
    prototype_parse((struct span){(const char *)data, size}, &prototype);
    return 0;
}
