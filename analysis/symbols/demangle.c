#include "analysis/symbols/demangle.h"

#include <ctype.h>

/* Debian has the first, and Fedora the second. */
#define HAVE_DECL_BASENAME 1
#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

#define AS_NM (DMGL_PARAMS | DMGL_ANSI)
#define GFORTRAN_MODULE "_MOD_"

/* The suffixes of GCC and LLVM. Those of OpenMP's regions and of target_clones are not here. */
#define NUMBERED_SUFFIXES "constprop,isra,part,cold,lto_priv,localalias,llvm,__uniq,specialized"
#define PLAIN_SUFFIXES "cold,localalias,lto_priv"

static bool starts_with(const char *symbol, const char *prefix)
{
    return strncmp(symbol, prefix, strlen(prefix)) == 0;
}

/* gfortran writes __MODULE_MOD_NAME. */
static char *demangle_gfortran(const char *symbol)
{
    const char *mark = starts_with(symbol, "__") ? strstr(symbol + 2, GFORTRAN_MODULE) : NULL;
    if (!mark)
        return NULL;
    return format("%.*s::%s", (int)(mark - symbol - 2), symbol + 2, mark + strlen(GFORTRAN_MODULE));
}

/*
 * flang writes _Q, then names in lower case, each after a capital: M for a module, S a submodule,
 * F a host procedure, P a procedure and E a variable.
 */
static char *demangle_flang(const char *symbol)
{
    struct text name = {0};
    if (!starts_with(symbol, "_Q") || !symbol[2] || !strchr("MFP", symbol[2]))
        return NULL;
    for (const char *at = symbol + 2; *at;) {
        size_t size = strcspn(at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        if (!strchr("MSFPE", *at)) {
            text_free(&name);
            return NULL;
        }
        text_separate(&name, "::");
        text_add_span(&name, (struct span){at + 1, size});
        at += 1 + size;
    }
    return text_take(&name);
}

/* NULL for one that is not mangled. Rust's older mangling is also valid C++, so it comes first. */
static char *demangle(const char *symbol)
{
    char *name = NULL;
    if (starts_with(symbol, "_R") || starts_with(symbol, "_ZN"))
        name = rust_demangle(symbol, AS_NM);
    if (!name && starts_with(symbol, "_Z"))
        name = cplus_demangle_v3(symbol, AS_NM);
    if (starts_with(symbol, "_D"))
        name = dlang_demangle(symbol, AS_NM);
    name = name ? name : demangle_gfortran(symbol);
    return name ? name : demangle_flang(symbol);
}

bool symbol_is_mangled(const char *symbol)
{
    return starts_with(symbol, "_Z") || starts_with(symbol, "_R") || starts_with(symbol, "_Q") ||
           (starts_with(symbol, "__") && strstr(symbol, GFORTRAN_MODULE));
}

bool symbol_is_too_long(const char *symbol)
{
    if (!starts_with(symbol, "_Z") || strlen(symbol) <= LONGEST_DEMANGLED_SYMBOL)
        return false;
    char *name OWNED = demangle(symbol);
    return !name;
}

/* Takes the last dot and what follows it off the name, and returns the latter. */
static struct span take_suffix(struct span *name)
{
    const char *dot = name->size > 1 ? memrchr(name->data + 1, '.', name->size - 1) : NULL;
    if (!dot)
        return (struct span){0};
    struct span suffix = {dot + 1, (size_t)(name->data + name->size - dot - 1)};
    name->size -= suffix.size + 1;
    return suffix;
}

static bool is_number(struct span word)
{
    for (size_t i = 0; i < word.size; i++)
        if (!isdigit((unsigned char)word.data[i]))
            return false;
    return word.size > 0;
}

static struct span without_version(const char *symbol)
{
    return (struct span){symbol, strcspn(symbol, "@")};
}

static struct span without_clone_suffixes(struct span name)
{
    for (struct span rest = name;; name = rest) {
        struct span last = take_suffix(&rest);
        if (is_number(last) ? !span_matches_any(take_suffix(&rest), NUMBERED_SUFFIXES)
                            : !span_matches_any(last, PLAIN_SUFFIXES))
            return name;
    }
}

static struct span without_number(struct span name)
{
    struct span rest = name;
    return is_number(take_suffix(&rest)) && !memchr(rest.data, '.', rest.size) ? rest : name;
}

bool symbol_is_numbered(const char *symbol)
{
    struct span name = without_clone_suffixes(without_version(symbol));
    return without_number(name).size < name.size;
}

static void add_demangled(struct text *text, struct span symbol)
{
    char *plain OWNED = must(strndup(symbol.data, symbol.size));
    char *name OWNED = demangle(plain);
    text_add_valid(text, span_of(name ? name : plain));
}

void text_add_demangled(struct text *text, const char *symbol)
{
    add_demangled(text, without_version(symbol));
}

void text_add_source_name(struct text *text, const char *symbol)
{
    add_demangled(text, without_number(without_clone_suffixes(without_version(symbol))));
}
