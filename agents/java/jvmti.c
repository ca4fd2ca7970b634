/*
 * Joining a JVM through JVMTI as it starts, with no option, for the names of its threads and its
 * contended monitors. The numbers are those of the JNI and JVMTI specifications, so that building
 * needs no JDK.
 */
#include "agents/java/java.h"

#include "preload/runtime.h"

#include <dlfcn.h>

#define CREATE_JVM "JNI_CreateJavaVM"
#define JNI_ERROR (-1)
#define JVMTI_VERSION_1_0 0x30010000
#define JVMTI_ENABLE 1
#define CAN_GENERATE_MONITOR_EVENTS (1U << 28)

/* Indexes in the tables of functions, from 0. */
enum { VM_GET_ENV = 6, JNI_DELETE_LOCAL_REF = 23 };
enum {
    JVMTI_SET_EVENT_NOTIFICATION_MODE = 1,
    JVMTI_GET_THREAD_INFO = 8,
    JVMTI_DEALLOCATE = 46,
    JVMTI_SET_EVENT_CALLBACKS = 121,
    JVMTI_ADD_CAPABILITIES = 141,
};

enum event {
    FIRST_EVENT = 50,
    THREAD_START = 52,
    THREAD_END = 53,
    MONITOR_CONTENDED_ENTER = 75,
    MONITOR_CONTENDED_ENTERED = 76,
};

/* A JavaVM, a JNIEnv and a jvmtiEnv each start with a pointer to their functions. */
struct interface {
    int (*const *functions)(struct interface *, ...);
};

#define CALL(interface, index, ...) (interface)->functions[index](interface, __VA_ARGS__)

struct thread_info {
    char *name;
    int32_t priority;
    uint8_t is_daemon;
    void *group, *class_loader;
};

__thread bool java_awaits_monitor;

/* The kernel keeps only 15 bytes of a name. `thread` is the calling one, or NULL. */
static void name_thread(struct interface *jvmti, struct interface *jni, void *thread)
{
    struct thread_info info;
    if (CALL(jvmti, JVMTI_GET_THREAD_INFO, thread, &info) != 0)
        return;
    /* The main thread comes back under this name, to wait for the others. */
    if (strcmp(info.name, "DestroyJavaVM") != 0)
        thread_named_by_language(own_thread_id(), info.name);
    CALL(jvmti, JVMTI_DEALLOCATE, info.name);
    CALL(jni, JNI_DELETE_LOCAL_REF, info.group);
    CALL(jni, JNI_DELETE_LOCAL_REF, info.class_loader);
}

static void find_monitor_held(void)
{
    java_awaits_monitor = true;
}

static void enter_monitor(void)
{
    java_awaits_monitor = false;
}

static void listen(struct interface *vm, struct interface *jni)
{
    struct interface *jvmti;
    const uint32_t capabilities[4] = {CAN_GENERATE_MONITOR_EVENTS};
    void *callbacks[MONITOR_CONTENDED_ENTERED + 1 - FIRST_EVENT] = {
        [THREAD_START - FIRST_EVENT] = name_thread,
        [THREAD_END - FIRST_EVENT] = name_thread,
        [MONITOR_CONTENDED_ENTER - FIRST_EVENT] = find_monitor_held,
        [MONITOR_CONTENDED_ENTERED - FIRST_EVENT] = enter_monitor};
    if (CALL(vm, VM_GET_ENV, &jvmti, JVMTI_VERSION_1_0) != 0 ||
        CALL(jvmti, JVMTI_ADD_CAPABILITIES, capabilities) != 0 ||
        CALL(jvmti, JVMTI_SET_EVENT_CALLBACKS, callbacks, (int)sizeof callbacks) != 0) {
        calltap_note("its JVM has no JVMTI, so waits for `synchronized` count as idle");
        return;
    }
    for (enum event event = MONITOR_CONTENDED_ENTERED; event >= FIRST_EVENT; event--)
        if (callbacks[event - FIRST_EVENT])
            CALL(jvmti, JVMTI_SET_EVENT_NOTIFICATION_MODE, JVMTI_ENABLE, event, NULL);
    name_thread(jvmti, jni, NULL);
}

/* Else the compiler knows its place only at calls, and a sample in a loop may get another line. */
static void keep_all_lines(const struct hotspot *layout)
{
    struct checked_memory memory = checked_memory();
    bool *flag = (bool *)hotspot_flag(layout, &memory.memory, "DebugNonSafepoints");
    if (flag)
        *flag = true;
}

static int create_with(void *real, struct interface **vm, struct interface **jni, void *options)
{
    const int result = ((int (*)(void *, void *, void *))real)(vm, jni, options);
    if (result != 0 || !process_start() || runtime.settings.native_sites)
        return result;
    const struct hotspot *layout = java_layout();
    if (!layout) {
        calltap_note("its sites are native: calltap reads HotSpot " HOTSPOT_VERSIONS
                     ", and this is another JVM");
        return result;
    }
    keep_all_lines(layout);
    if (runtime.settings.agents & AGENT_BIT(pthread))
        listen(*vm, *jni);
    return result;
}

/* ---- Getting in ---- */

static void *found_by_dlsym;

static int create_found(struct interface **vm, struct interface **jni, void *options)
{
    return create_with(found_by_dlsym, vm, jni, options);
}

/* `java` asks its library's handle. One JVM may ask another's, as OpenJ9's redirector does. */
static bool answer_dlsym(void *handle, const char *name, void **result)
{
    if (strcmp(name, CREATE_JVM) != 0 || handle == RTLD_DEFAULT || handle == RTLD_NEXT)
        return false;
    *result = NEXT(dlsym)(handle, name);
    if (*result && (!found_by_dlsym || found_by_dlsym == *result)) {
        found_by_dlsym = *result;
        *result = create_found;
    }
    return true;
}

/* This is no default version, so only a program that was linked with a JVM binds to it. */
__asm__(".symver calltap_new_create_jvm, " CREATE_JVM "@SUNWprivate_1.1");
WRAPPER(wrap_create_jvm, "calltap_new_create_jvm", 3)
{
    void *real = calltap_find_next(&found_by_dlsym, CREATE_JVM, false);
    return (word)(real ? create_with(real, (void *)a0, (void *)a1, (void *)a2) : JNI_ERROR);
}

static struct agent agent AT_START = {.name = "java", .answer_dlsym = answer_dlsym};

__attribute__((constructor)) static void load(void)
{
    calltap_register(&agent);
}
