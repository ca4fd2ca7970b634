#include "common/injection.h"

#include "common/settings.h"

#define ASAN_OPTION "verify_asan_link_order=0"

/* The variables that hold lists, of which the user's part is kept. */
enum list { PRELOAD, LAYERS, ASAN, LIBRARY_PATH, LIST_COUNT };
static const char list_names[LIST_COUNT][16] = {"LD_PRELOAD", "OPENCL_LAYERS", "ASAN_OPTIONS",
                                                "LD_LIBRARY_PATH"};

bool injection_is_ours(struct span path)
{
    return span_matches_any(span_base_name(path), LIBRARY_PREFIX "*.so");
}

static size_t count_of(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

static size_t pointers_size(const struct injection *injection, char *const *environment)
{
    return (count_of(environment) + count_of(injection->settings) + LIST_COUNT + 1) *
           sizeof(char *);
}

size_t injection_size(const struct injection *injection, char *const *environment)
{
    size_t size = pointers_size(injection, environment) + 3 * strlen(injection->libraries) +
                  span_of(injection->layer).size + span_of(injection->layers_given).size +
                  sizeof ASAN_OPTION;
    for (int list = 0; list < LIST_COUNT; list++)
        size +=
            2 * sizeof *list_names + span_of(environment_get(environment, list_names[list])).size;
    return size;
}

static char *add_item(char *at, struct span item)
{
    if (item.size == 0)
        return at;
    if (at[-1] != '=')
        *at++ = ':';
    return mempcpy(at, item.data, item.size);
}

static char *add_users_items(char *at, const char *value, const char *separators)
{
    struct span list = span_of(value), item;
    while (span_next(&list, separators, &item))
        if (!injection_is_ours(item))
            at = add_item(at, item);
    return at;
}

/*
 * A 32-bit loader complains of a 64-bit path in LD_PRELOAD. Given bare names, it quietly passes
 * over our directory and takes the empty libraries in 32/, and its 64-bit children take ours.
 */
static char *add_libraries(char *at, const struct injection *injection, enum target_kind target)
{
    struct span list = span_of(injection->libraries), item;
    while (!target_refuses_agents(target) && span_next(&list, ":", &item))
        at = add_item(at, target == TARGET_32_BIT ? span_base_name(item) : item);
    return at;
}

static char *add_library_directories(char *at, const struct injection *injection)
{
    struct span directory = {injection->libraries, strcspn(injection->libraries, ":")};
    directory.size -= span_base_name(directory).size;
    return stpcpy(add_item(add_item(at, directory), directory), "32");
}

/* Writes a list's new value at `at`, and returns its end, or NULL where it stays as it is. */
static char *build_list(char *at, enum list list, const char *old,
                        const struct injection *injection, enum target_kind target)
{
    switch (list) {
    case PRELOAD:
        return add_users_items(add_libraries(at, injection, target), old, ": ");
    case LAYERS:
        if (injection->layer && injection->layers_given && span_is(span_of(old), injection->layer))
            old = injection->layers_given;
        return injection->layer ? add_users_items(add_item(at, span_of(injection->layer)), old, ":")
                                : NULL;
    case ASAN:
        return old && strstr(old, ASAN_OPTION)
                   ? NULL
                   : add_item(add_item(at, span_of(old)), span_of(ASAN_OPTION));
    default:
        return target == TARGET_32_BIT
                   ? add_library_directories(add_item(at, span_of(old)), injection)
                   : NULL;
    }
}

/* Replaces every variable of that name, or else adds it. */
static void put(char **environment, char *variable)
{
    size_t length = strcspn(variable, "=") + 1;
    bool found = false;
    for (; *environment; environment++) {
        if (strncmp(*environment, variable, length) == 0) {
            *environment = variable;
            found = true;
        }
    }
    if (!found) {
        environment[0] = variable;
        environment[1] = NULL;
    }
}

char **injection_apply(const struct injection *injection, char *const *environment,
                       enum target_kind target, void *memory)
{
    char **result = memory;
    char *text = (char *)memory + pointers_size(injection, environment);
    size_t count = count_of(environment);
    for (size_t i = 0; i < count; i++)
        result[i] = environment[i];
    result[count] = NULL;

    for (char *const *setting = injection->settings; *setting; setting++)
        put(result, *setting);
    for (int list = 0; list < LIST_COUNT; list++) {
        char *end = build_list(stpcpy(stpcpy(text, list_names[list]), "="), (enum list)list,
                               environment_get(environment, list_names[list]), injection, target);
        if (end) {
            *end = '\0';
            put(result, text);
            text = end + 1;
        }
    }
    return result;
}
