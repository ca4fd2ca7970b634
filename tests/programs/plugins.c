/* Loads each library that it is given, twice over, and calls its twice_again through dlsym. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **paths)
{
    void *libraries[count];
    for (int round = 0; round < 2; round++) {
        for (int i = 1; i < count; i++) {
            libraries[i] = dlopen(paths[i], (round ? RTLD_NOW : RTLD_LAZY) | RTLD_LOCAL);
            int (*function)(int) = (int (*)(int))dlsym(libraries[i], "twice_again");
            printf("%d %d %s\n", function(1), *(int *)dlsym(libraries[i], "variable"),
                   dlerror() ? "an error" : "no error");
        }
        for (int i = 1; i < count; i++)
            dlclose(libraries[i]);
    }
    printf("calls twice_again %d\ncalls twice %d\n", 2 * (count - 1), 6 * (count - 1));
    return 0;
}
