#include "analysis/locks/names.h"

#define CRITICAL_PREFIX ".gomp_critical_user_"

bool text_add_lock_name(struct text *text, struct symbols *symbols, const struct module *module,
                        uint64_t address)
{
    const char *name = address == UNNAMED_CRITICAL_SECTION ? CRITICAL_PREFIX
                       : module ? symbols_variable(symbols, module, address)
                                : NULL;
    if (!name || strncmp(name, CRITICAL_PREFIX, strlen(CRITICAL_PREFIX)) != 0) {
        text_add(text, name);
        return name != NULL;
    }
    /* clang adds ".var", also to no name at all. */
    name += strlen(CRITICAL_PREFIX);
    int length = (int)strcspn(name, ".");
    text_add(text, "critical");
    if (length > 0)
        text_printf(text, "(%.*s)", length, name);
    return true;
}

void text_add_lock(struct text *text, struct symbols *symbols, const struct module *module,
                   uint64_t address)
{
    if (!text_add_lock_name(text, symbols, module, address))
        text_printf(text, "lock 0x%llx", (unsigned long long)address);
}
