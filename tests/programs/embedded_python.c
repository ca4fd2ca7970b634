/* A program that runs a script in the libpython that it loads, and then unloads that. */
#include "check.h"

#include <dlfcn.h>

int main(int count, char **words)
{
    CHECK(count > 2);
    void *library = dlopen(words[1], RTLD_NOW | RTLD_GLOBAL);
    CHECK(library);
    int (*run)(int, char **) = (int (*)(int, char **))dlsym(library, "Py_BytesMain");
    CHECK(run && run(count - 1, words + 1) == 0);
    CHECK(dlclose(library) == 0);
    CHECK(usleep(20000) == 0); /* after Python */
    return 0;
}
