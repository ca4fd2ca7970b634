#include "launcher/sampler/managed.h"

#define RUNTIME_SYMBOLS \
    CPYTHON_MARK ",_PyRuntime,Py_Version,Py_NewRef,PyCMethod_New,_Py_ForgetReference,gHotSpotVM*"

/* Past this, a process's frames are described afresh, so that the launcher's memory is bounded. */
#define MAX_KNOWN_FRAMES 100000

typedef VECTOR(struct raw_frame) raw_frames;

static void keep_symbols(struct mapped_file *file, const struct elf_file *elf, unsigned table_type)
{
    elf_functions symbols = elf_file_symbols(elf, table_type);
    EACH (symbol, symbols)
        if (strchr("P_g", symbol->name[0]) && symbol->name[0] && strchr("yPH", symbol->name[1]) &&
            span_matches_any(span_of(symbol->name), RUNTIME_SYMBOLS))
            dictionary_add(&file->runtime_symbols, span_of(symbol->name))->value =
                (void *)symbol->start;
    free(symbols.items);
}

/* Much quicker than listing the symbols of every library. */
static bool mentions_runtime(const struct elf_file *elf)
{
    const Elf_Data *names = elf_getdata(elf_file_section(elf, ".dynstr"), NULL);
    return names && names->d_buf &&
           (memmem(names->d_buf, names->d_size, CPYTHON_MARK, sizeof CPYTHON_MARK) ||
            memmem(names->d_buf, names->d_size, HOTSPOT_MARK, sizeof HOTSPOT_MARK));
}

void managed_examine(struct mapped_file *file, const struct elf_file *elf)
{
    if (mentions_runtime(elf))
        keep_symbols(file, elf, SHT_DYNSYM);
    /* A program that has the interpreter linked in need not export it. */
    if (!dictionary_get(&file->runtime_symbols, span_of(CPYTHON_MARK)) &&
        elf_file_section(elf, ".PyRuntime"))
        keep_symbols(file, elf, SHT_SYMTAB);
    file->is_runtime = true;
    if (dictionary_get(&file->runtime_symbols, span_of(CPYTHON_MARK)))
        file->language = LANGUAGE_PYTHON;
    else if (dictionary_get(&file->runtime_symbols, span_of(HOTSPOT_MARK)))
        file->language = LANGUAGE_JAVA;
    else
        file->is_runtime = false;
}

void managed_meet(struct managed_sampler *sampler, struct managed_process *process,
                  const struct mapped_file *file, uint64_t address, uint64_t in_file)
{
    if (!file || !file->is_runtime || process->runtimes[file->language].file)
        return;
    process->runtimes[file->language] = (struct managed_runtime){file, .bias = address - in_file};
    sampler->runtimes++;
}

static uint64_t find_export(const struct exports *exports, const char *name)
{
    const struct managed_runtime *runtime = ((const struct runtime_exports *)exports)->runtime;
    const uint64_t address =
        (uintptr_t)dictionary_get(&runtime->file->runtime_symbols, span_of(name));
    return address ? address + runtime->bias : 0;
}

struct runtime_exports runtime_exports(const struct managed_runtime *runtime)
{
    return (struct runtime_exports){{find_export}, runtime};
}

void runtime_opened(struct managed_sampler *sampler, struct managed_runtime *runtime, bool opened)
{
    const bool is_forbidden = sampler->remote.is_forbidden;
    runtime->state = opened && !is_forbidden ? RUNTIME_READABLE : RUNTIME_UNREADABLE;
    if (is_forbidden && !sampler->told_of_denial)
        writer_unmeasured(sampler->writer, "Python's and Java's frames in samples", true,
                          "the process's memory may not be read; start it under calltap, or allow "
                          "that with the sysctl kernel.yama.ptrace_scope");
    sampler->told_of_denial |= is_forbidden;
}

static struct raw_frame locate(struct managed_sampler *sampler, enum language language,
                               const struct managed_frame *frame)
{
    char *key OWNED = format("%d %s\n%s", language, frame->function, frame->file);
    struct dictionary_entry *entry = dictionary_add(&sampler->modules, span_of(key));
    if (!entry->value)
        entry->value = (void *)(uintptr_t)writer_managed_function(sampler->writer, language,
                                                                  frame->function, frame->file);
    return (struct raw_frame){(uint32_t)(uintptr_t)entry->value,
                              (uint64_t)frame->line << 1 | frame->is_entry};
}

static void free_frames(void *frames)
{
    free(((raw_frames *)frames)->items);
    free(frames);
}

bool managed_add_frame(struct managed_sampler *sampler, struct managed_runtime *runtime,
                       uint64_t key, frame_describer *describe, const void *context,
                       struct sampled_stack *stack)
{
    if (runtime->frames.count > MAX_KNOWN_FRAMES)
        map_clear(&runtime->frames, free_frames);
    raw_frames *known = map_value(&runtime->frames, key, sizeof *known);
    struct managed_frame described;
    if (known->count == 0)
        while (known->count < MAX_STACK_DEPTH &&
               describe(context, (unsigned)known->count, &described))
            *PUSH(*known) = locate(sampler, runtime->file->language, &described);
    EACH (frame, *known) {
        if (!stack_has_room(stack))
            return false;
        stack->frames[stack->depth++] = *frame;
    }
    return known->count > 0;
}

void managed_process_free(struct managed_sampler *sampler, struct managed_process *process)
{
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        sampler->runtimes -= process->runtimes[language].file != NULL;
        map_clear(&process->runtimes[language].frames, free_frames);
    }
    map_clear(&process->python_threads, free);
    free(process->jvm);
}

void managed_sampler_free(struct managed_sampler *sampler)
{
    remote_memory_free(&sampler->remote);
    dictionary_clear(&sampler->modules, NULL);
}
