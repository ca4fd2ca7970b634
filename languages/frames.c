#include "languages/frames.h"

#include "common/span.h"

/* Other names in angle brackets are of frozen modules, and of code that a library has generated. */
#define TYPED_PYTHON "<string>,<stdin*,<ipython-input*,<python-input*"
#define PYTHON_PACKAGES "*/site-packages/*,*/dist-packages/*,*.egg/*"
#define PYTHON_BINDINGS "*/pyopencl/*,*/mpi4py/*,*/pytools/*,*/cffi/*"
#define PYTHON_LIBRARY "<*,*/lib/python3*/*,*/lib64/python3*/*"

#define JDK_TOOLS "com/sun/tools/*,jdk/javadoc/*,jdk/tools/*"
#define JAVA_LIBRARY "java/*,javax/*,jdk/*,sun/*,com/sun/*,kotlin/*,scala/*"
#define JAVA_BINDINGS \
    "org/jocl/*,org/lwjgl/*,com/jogamp/*,jogamp/*,com/nativelibs4java/*,org/bridj/*," \
    "com/aparapi/*,org/bytedeco/*,jnr/*,com/kenai/jffi/*,mpi/*"

bool peek_is_text(struct memory *memory, uint64_t address, const char *text)
{
    for (; peek(memory, address++, 1) == (uint8_t)*text; text++)
        if (!*text)
            return true;
    return false;
}

/* What pip writes into bin/ for a package's command. */
static bool is_console_script(const char *function, struct span file)
{
    return strcmp(function, "<module>") == 0 && span_matches_any(file, "*/bin/*") &&
           !strchr(span_base_name(file).data, '.');
}

static enum managed_owner python_owner(const char *function, struct span file)
{
    if (span_matches_any(file, TYPED_PYTHON))
        return MANAGED_BY_USER;
    if (span_matches_any(file, PYTHON_PACKAGES))
        return span_matches_any(file, PYTHON_BINDINGS) ? MANAGED_BY_RUNTIME : MANAGED_BY_PACKAGE;
    if (span_matches_any(file, PYTHON_LIBRARY))
        return MANAGED_BY_RUNTIME;
    return is_console_script(function, file) ? MANAGED_BY_PACKAGE : MANAGED_BY_USER;
}

enum managed_owner managed_owner_of(enum language language, const char *function, const char *file)
{
    if (language == LANGUAGE_PYTHON)
        return python_owner(function, span_of(file));
    /* The JVM's stubs have no file, and the classes of proxies and lambdas have no source. */
    if (!*file || span_matches_any(span_of(function), "$Proxy*,*$$Lambda*"))
        return MANAGED_BY_RUNTIME;
    if (span_matches_any(span_of(file), JDK_TOOLS))
        return MANAGED_BY_PACKAGE;
    return span_matches_any(span_of(file), JAVA_LIBRARY "," JAVA_BINDINGS) ? MANAGED_BY_RUNTIME
                                                                           : MANAGED_BY_USER;
}
