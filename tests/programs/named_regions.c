/* A region for each argument, by that name. */
#include <calltap.h>

int main(int count, char **names)
{
    for (int i = 1; i < count; i++) {
        calltap_begin(names[i]);
        calltap_end();
    }
    return 0;
}
