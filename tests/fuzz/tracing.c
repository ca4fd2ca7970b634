/* The files of --call and --config. What is accepted of the first, the agent must understand. */
#include "launcher/record/tracing/tracing.h"
#include "launcher/record/recording.h"
#include "shared/fuzzing.h"

/* The fuzzers are in BUILD/fuzz/tests/fuzz, and the agents that --config asks about in BUILD. */
char *library_directory(void)
{
    char *self OWNED = must(realpath("/proc/self/exe", NULL));
    return format("%.*s/../../../lib/calltap", (int)(strrchr(self, '/') - self), self);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct arguments arguments = {0};
    struct text codes = {0};
    struct prototype prototype;
    write_file("given", data, size);
    arguments.values[OPTION_CALL] = "@given";
    arguments.values[OPTION_CONFIG] = "given";
    arguments.values[OPTION_TRACE] = "user";
    if (calls_compile(&arguments, &codes) == 0)
        for (struct span rest = span_of(text_string(&codes)), code; span_next(&rest, ";", &code);) {
            const char *text = (const char *)memrchr(code.data, '/', code.size) + 1;
            if (!prototype_parse((struct span){text, (size_t)(code.data + code.size - text)},
                                 &prototype))
                abort();
        }
    config_apply(&arguments);
    text_free(&codes);
    pool_free(&arguments.pool);
    return 0;
}
