#include "formats/tables/call_stacks.h"

#include "formats/symbols/code.h"

char *call_stack_text(struct symbols *symbols, const struct site *site)
{
    struct text text = {0};
    if (!site->stack)
        return NULL;
    if (!site->stack->whole)
        text_add(&text, TRUNCATED_FUNCTION);
    for (size_t i = site->stack->count + 1; i-- > 0;) {
        struct site own = {.module = site->module, .address = site->address};
        text_separate(&text, ";");
        text_add(&text, symbols_site(symbols, i ? &site->stack->callers[i - 1] : &own));
    }
    return text_take(&text);
}
