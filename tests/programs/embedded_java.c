/* A program that is linked with a JVM, and runs Sites in it. The indexes are JNI's. */
#include "check.h"

struct interface {
    void *(*const *functions)(struct interface *, ...);
};

enum { FIND_CLASS = 6, GET_STATIC_METHOD = 113, CALL_STATIC_VOID = 141 };
enum { NEW_STRING = 167, NEW_ARRAY = 172, SET_ELEMENT = 174, VERSION_1_8 = 0x10008 };

int JNI_CreateJavaVM(struct interface **vm, struct interface **jni, void *arguments);

#define CALL(index, ...) jni->functions[index](jni, __VA_ARGS__)

int main(int count, char **words)
{
    struct interface *vm, *jni;
    CHECK(count == 2);
    void *option[] = {words[1], NULL};
    struct {
        int version, count;
        void *options;
        long ignores_unknown;
    } arguments = {VERSION_1_8, 1, option, 0};
    CHECK(JNI_CreateJavaVM(&vm, &jni, &arguments) == 0);
    void *sites = CALL(FIND_CLASS, "Sites");
    CHECK(sites);
    void *array = CALL(NEW_ARRAY, 2, CALL(FIND_CLASS, "java/lang/String"), CALL(NEW_STRING, "0"));
    CALL(SET_ELEMENT, array, 0, CALL(NEW_STRING, "locks"));
    CALL(CALL_STATIC_VOID, sites, CALL(GET_STATIC_METHOD, sites, "main", "([Ljava/lang/String;)V"),
         array);
    return 0;
}
