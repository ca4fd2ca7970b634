#include "report/findings/effects.h"
#include "report/opencl/opencl.h"

#include "support/messages.h"

static const struct column dispatches[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The thread that enqueued it"),
    TEXT("device", DETAIL, "Its name; a second of the same name ends in `#2`"),
    INTEGER("queue", DETAIL, "Numbered from 1 in each process"),
    TEXT("kernel", DETAIL, "Its name"),
    TEXT("global_size", DETAIL, "Such as `1024x768`"),
    TEXT("local_size", DETAIL, "Empty when the program left it to the library"),
    MERGED("queued_ns", "min(queued_ns)", "When it was enqueued"),
    MERGED("submit_ns", "min(submit_ns)", "When it went to the device"),
    MERGED("start_ns", "min(start_ns)", "When it started on the device"),
    INTEGER("duration_ns", MEASURE, "By the device's clock"),
    TEXT("status", DETAIL, "`CL_COMPLETE`, an error, or `unfinished`"),
    INTEGER("overlapped", MEASURE,
            "1 when another command of the process ran meanwhile, and so shares its counters"),
    TEXT("site", DETAIL, "Where it was enqueued"),
    INTEGER("call_index", DETAIL, "Its position among the thread's recorded OpenCL calls, from 1"),
    INTEGER("shape", DETAIL, "Its row in `occupancy`"),
    TEXT("counters_of", DETAIL,
         "`device` for a CPU device. Else `host`: the counters say what the process did meanwhile"),
    INTEGER("estimated", MEASURE,
            "1 when the default counters were not read exactly for it. They are empty if they "
            "were not read at all, and a sum that includes it is an estimate"),
    INTEGER("sample_weight", DETAIL, "For a launch of the sample, among how many it was drawn"),
    {0},
};

static const struct column kernels[] = {
    PROCESS_COLUMNS,
    OF_PROCESS,
    TEXT("device", KEY, "Its name"),
    TEXT("kernel", KEY, "Its name"),
    OF_CALL,
    INTEGER("queue", OPTIONAL_KEY, "As in `dispatches`"),
    TEXT("global_size", OPTIONAL_KEY, "As in `dispatches`"),
    TEXT("local_size", OPTIONAL_KEY, "As in `dispatches`"),
    MERGED("count", "count(*)", "Its launches"),
    MERGED("total_ns", "sum(duration_ns)", "Their time on the device"),
    MERGED("min_ns", "min(duration_ns)", "The shortest"),
    MERGED("max_ns", "max(duration_ns)", "The longest"),
    MERGED("p50_ns", "max(min(percentile(duration_ns, 50), max(duration_ns)), min(duration_ns))",
           "The median, within 2%"),
    INTEGER("estimated", MEASURE,
            "The launches whose counters were not read exactly. Unless it is 0, the counters' sums "
            "are estimates"),
    {0},
};

#define MEAN_BY_TIME(name) "round(sum(" name " * duration_ns) / sum(duration_ns), 1)"

static const struct column gpu_counters[] = {
    PROCESS_COLUMNS,
    TEXT("device", DETAIL, "As in `dispatches`"),
    TEXT("kernel", DETAIL, "Its name"),
    TEXT("site", DETAIL, "Where it was enqueued"),
    MERGED("start_ns", "min(start_ns)", "As in `dispatches`"),
    INTEGER("duration_ns", MEASURE, "As in `dispatches`"),
    REAL("sm_active_percent", MEAN_BY_TIME("sm_active_percent"),
         "The share of its time in which an SM had work, as the mean of all SMs"),
    INTEGER("dram_read_bytes", MEASURE,
            "From the GPU's memory. What its caches supply is not counted"),
    INTEGER("dram_write_bytes", MEASURE,
            "To that memory. What stays in a cache is counted when it leaves"),
    REAL("dram_peak_percent", MEAN_BY_TIME("dram_peak_percent"),
         "Those bytes, as a share of the most that the memory can move in its time"),
    REAL("shared_percent", MEAN_BY_TIME("shared_percent"),
         "The share of its time in samples that another kernel, another shape or a transfer ran in "
         "too. The higher it is, the more of their counts are mixed in"),
    {0},
};

static const struct column transfers[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The thread that enqueued it"),
    TEXT("device", DETAIL, "As in `dispatches`"),
    INTEGER("queue", DETAIL, "As in `dispatches`"),
    TEXT("function", DETAIL, "The call that enqueued it"),
    TEXT("direction", DETAIL,
         "`to_device`, `to_host`, `on_device`, `on_host`, or `none` when no data need move"),
    INTEGER("bytes", MEASURE,
            "Those asked for. A device that shares the host's memory may copy fewer"),
    MERGED("queued_ns", "min(queued_ns)", "When it was enqueued"),
    MERGED("submit_ns", "min(submit_ns)", "When it went to the device"),
    MERGED("start_ns", "min(start_ns)", "When it started on the device"),
    INTEGER("duration_ns", MEASURE, "By the device's clock"),
    TEXT("status", DETAIL, "As in `dispatches`"),
    TEXT("site", DETAIL, "Where it was enqueued"),
    {0},
};

static const struct column devices[] = {
    PROCESS_COLUMNS,
    TEXT("device", KEY, "As in `dispatches`"),
    TEXT("type", KEY, "`GPU`, `CPU`, `accelerator` or `custom`"),
    INTEGER("compute_units", DETAIL, "As the device counts them"),
    INTEGER("build_ns", MEASURE, "The time in calls that built programs for it"),
    INTEGER("kernel_ns", MEASURE, "The time in which it ran at least one kernel"),
    INTEGER("transfer_ns", MEASURE, "The time in which it ran at least one transfer"),
    INTEGER("idle_ns", MEASURE, "The part of the process's life in which it ran neither"),
    INTEGER("starved_ns", MEASURE,
            "Of that, what lies between two commands, with none enqueued and no build under way"),
    {0},
};

static const struct column occupancy[] = {
    PROCESS_COLUMNS,
    TEXT("device", KEY, "As in `dispatches`"),
    TEXT("kernel", KEY, "Its name"),
    TEXT("global_size", DETAIL, "As in `dispatches`"),
    TEXT("local_size", DETAIL, "As in `dispatches`"),
    INTEGER("local_mem_bytes", DETAIL, "For each group, with its local arguments"),
    INTEGER("registers", DETAIL, "Vector registers for each work-item, on NVIDIA and AMD GPUs"),
    INTEGER("active_waves", DETAIL, "The waves, or warps, of this launch that fit a compute unit"),
    INTEGER("max_waves", DETAIL, "The most that a compute unit holds"),
    REAL("occupancy_percent", "min(occupancy_percent)",
         "Their ratio. On other devices, the share of the compute units that the groups fill"),
    TEXT("limiter", DETAIL, "What keeps it from 100, or why it is unknown"),
    TEXT("better_local_size", DETAIL,
         "A size that would keep more lanes busy, with the same needs"),
    INTEGER("count", MEASURE, "Its launches"),
    INTEGER("total_ns", MEASURE, "Their time on the device"),
    INTEGER("shape", DETAIL, "The key that `dispatches` refers to"),
    {0},
};

static const struct column builds[] = {
    PROCESS_COLUMNS,
    INTEGER("tid", DETAIL, "The calling thread"),
    TEXT("device", DETAIL, "As in `dispatches`"),
    TEXT("function", DETAIL, "`clBuildProgram`, `clCompileProgram` or `clLinkProgram`"),
    TEXT("options", DETAIL, "The compiler's, cut at 1 KiB"),
    MERGED("start_ns", "min(start_ns)", "When it was called"),
    INTEGER("duration_ns", MEASURE, "The time in the call, for all its devices"),
    TEXT("status", DETAIL, "The build's, when the call returned"),
    TEXT("site", DETAIL, "Where it was called"),
    TEXT("log", DETAIL, "The compiler's, cut at 64 KiB"),
    {0},
};

static const struct table tables[] = {
    {"dispatches", "kernel launch, by process and then by start", dispatches,
     .counters = "dispatch_counters", .gaps = GAP_FACTS,
     .notes = "Durations are the device's own. Its clock is moved to the host's by two bounds: "
              "a command is queued during its enqueue call, and ends before the end is "
              "reported. Commands with no times come last, in the order of their enqueues.\n"
              "A command that failed has the driver's status and no times. PoCL gives -1 for "
              "any failure, which reads `CL_DEVICE_NOT_FOUND`. A command buffer is one "
              "dispatch.\n"
              "Counters are read for the whole process, at the kernel's start and end. A kernel "
              "that starts before its enqueue call has returned is counted from that call. One "
              "that follows another of its queue within 20 µs is counted from that one's end, "
              "except under `--serialize`. If the OpenCL library is loaded after threads have "
              "started, `task-clock` covers only the thread that first calls it and those that "
              "descend from it. Where perf events are forbidden, `task-clock` is right only to "
              "a scheduler tick.\n"
              "A short launch whose default counters were not read has empty ones. Add them up "
              "with `--group-by`, since SQL's `sum` sees only those that were read. For the "
              "others, `page-faults` and `context-switches` are estimated as their number times "
              "the sample's mean, and other counters as their time times the sample's rate, "
              "which leaves out the cost of reading. A kernel or region that unexpectedly runs "
              "long is counted from a reading up to about 100 µs older than it, and is "
              "`estimated` too. It may have no counters beside a GPU, or if the driver's thread "
              "lost its CPU just then."},
    {"kernels", "process, device and kernel", kernels,
     "SELECT d.*, program, job, coalesce(max(d.start_ns, 0) / (SELECT nullif(value, 0) FROM meta "
     "WHERE "
     "key = 'interval_ns'), 0) AS interval FROM dispatches d JOIN processes USING (process)",
     "total_ns DESC", .counters = "dispatch_counters", .gaps = GAP_FACTS},
    {"gpu_counters", "kernel launch on one of NVIDIA's GPUs, with `--gpu-counters`", gpu_counters,
     .gaps = GAP_FACTS,
     .notes =
         "The whole GPU is sampled about every 100 µs. A sample's counts go to the commands "
         "that ran in it, divided by their times there and by each kernel's rates in the samples "
         "that it had alone. So launches that follow each other "
         "closely and are shorter than a sample get the mean of several. A launch that the "
         "samples do not wholly cover has no row, and a note counts those. Work of other programs, "
         "and of "
         "processes that are not selected, is counted with the launch that runs beside it."},
    {"transfers", "read, write, copy, fill, map, unmap or migration, by process and then by start",
     transfers, .gaps = GAP_FACTS},
    {"devices", "process and device", devices, .gaps = GAP_FACTS},
    {"occupancy", "kernel and launch shape", occupancy, .gaps = GAP_FACTS,
     .notes = "For NVIDIA's compute capabilities 5.0 to 12.1, occupancy is the active warps "
              "over the most that an SM holds. The registers come from the log of a second "
              "build with `-cl-nv-verbose`, which is made only for `-O` and "
              "`libCLOccupancyAgent.so`.\n"
              "For AMD's gfx6 to gfx11, with gfx950 and gfx115x, it is the active waves over "
              "the most that a compute unit holds, or from gfx10 a work-group processor. The "
              "registers come from the code object.\n"
              "`limiter` is `work-group size`, `registers`, `scalar registers`, `local memory` "
              "or `none`. Where the registers are unknown, it gives an upper bound. "
              "`better_local_size` divides the global size, and would keep at least 5% more "
              "lanes busy. A kernel with `reqd_work_group_size` gets none."},
    {"builds", "call that builds a program, and device", builds, .gaps = GAP_FACTS},
    {0},
};

static const char schema[] =
    "CREATE TABLE dispatch_counters (name TEXT);"
    "CREATE TABLE occupancy_wanted (process INTEGER);"
    "CREATE TABLE device_time (process INTEGER, device TEXT, type TEXT, kernel_ns INTEGER,"
    " transfer_ns INTEGER, busy_ns INTEGER, idle_gpu TEXT);"
    "CREATE TABLE shape_details (shape INTEGER PRIMARY KEY, units, max_groups, max_registers,"
    " max_local_memory, scalar_registers, private_memory, wave_size, group_size, group_waves,"
    " group_limit, items, by_registers, by_scalar_registers, by_local_memory, by_group_size,"
    " gfxip, simds);";

void *opencl_begin(struct report *report)
{
    struct opencl *opencl = allocate(sizeof *opencl);
    *opencl = (struct opencl){.report = report, .database = &report->database};
    database_run(opencl->database, schema);
    counters_find(opencl);
    return opencl;
}

void opencl_end(struct opencl *opencl)
{
    EACH (name, opencl->counters)
        free(*name);
    free(opencl->counters.items);
    free(opencl);
}

static void fill(void *state)
{
    struct opencl *opencl = state;
    const struct report *report = opencl->report;
    progress_step("following device commands");
    if (report->translation.selection.categories & (CATEGORY_GPU_TRACE | CATEGORY_GPU_PROFILE)) {
        gpu_counters_begin(opencl);
        EACH_SELECTED (process, report)
            opencl_add_process(opencl, *process);
        gpu_counters_fill(opencl);
    }
    if (report->translation.selection.categories & CATEGORY_GPU_TRACE)
        advise_on_idle_gpus(opencl);
    if (opencl->lacks_counters)
        note_add(opencl->report, "note", 0, "kernels have columns for only the first %d counters",
                 MAX_COUNTER_COLUMNS);
    opencl_end(opencl);
}

static const struct rule rules[] = {
    {"failed_build", .fix = FIX_ERROR,
     .help = "An OpenCL build failed. The finding quotes the log, and `builds` has the rest"},
    {"failed_call", FIX_ERROR, .yields_to_libraries = true,
     .help = "An OpenCL call or command failed. Asking for a device or an extension that is "
             "absent is no failure. The summary leaves out one that an installed library made for "
             "itself, or that PyOpenCL raised as an exception"},
    {"leak", FIX_ERROR, .yields_to_libraries = true,
     .help = "The process exited without releasing an OpenCL object or allocation, other than "
             "a kernel from `clCreateKernelsInProgram`. Or an MPI request was neither "
             "completed nor freed before `MPI_Finalize`. Or, with `--trace os`, a site left 16 "
             "MiB, or left 64 KiB in 16 or more blocks and freed at most a tenth of its "
             "blocks. A process that was killed, called `exec` or still runs has no leaks of "
             "memory"},
    {"needless_finish", FIX_NO_WAIT, ONLY_CALLS("clFinish"), .least_share = 0.01,
     .help = "10 or more `clFinish` came before more work on the same in-order queue, with no "
             "data for the host to wait for, and the device's idle time after them matters"},
    {"needless_blocking", FIX_NO_WAIT, ONLY_CALLS("clEnqueue*"), .least_share = 0.01,
     .help = "The same holds for blocking writes, or for blocking reads that another read "
             "follows"},
    {"idle_device", FIX_OVERLAP, .blames_path = true, .least_share = 0.02,
     .help = "The device had no command for 0.25 s and for half its time in use, beyond what "
             "builds and the other rules explain. A driver that runs each command inside its "
             "enqueue leaves nothing to overlap, and is never reported"},
    {"tiny_transfers", FIX_REMOVE_COST, .sites = ONLY_CALLS("clEnqueue*"),
     .help = "One line made 100 or more transfers of under 4 KiB to or from the host, and "
             "their time matters"},
    {"large_transfers", FIX_REMOVE_COST, ONLY_CALLS("clEnqueue*"), .least_share = 0.1,
     .help = "One line made 10 or more transfers of 1 MiB or more to or from the host"},
    {"repeated_allocation", FIX_REMOVE_COST, ONLY_CALLS("clCreate*,clSVMAlloc,clRelease*"),
     .least_share = 0.02,
     .help = "One line made 10 or more buffers, of which at most a quarter were alive at once"},
    {"repeated_build", FIX_REMOVE_COST, .sites = ONLY_CALLS("cl*Program*"),
     .help = "A source was built again with the same options and device, or one line built 4 "
             "binaries, or its builds of 4 different sources took a quarter of the process's "
             "life"},
    {"slow_build", FIX_REMOVE_COST, .sites = ONLY_CALLS("cl*Program*"),
     .help = "One line's builds took 2 s, and 10% of the process's life"},
    {"work_group_size", .fix = FIX_REMOVE_COST,
     .help = "A size uses at most 55% of the lanes that the best would, and the most that the "
             "best could save matters"},
    {"idle_gpu", .fix = FIX_UNKNOWN,
     .help = "Kernels ran for 0.1 s on a CPU, and no process of that host used the GPU on "
             "offer"},
    {0},
};

const struct topic opencl_topic = {
    tables,
    opencl_begin,
    .fill_first = fill,
    .rules = rules,
    .summary = opencl_summary,
    .pictures = opencl_pictures,
    .tracks = &opencl_tracks,
};
