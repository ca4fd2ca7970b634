/* An OTF2 archive, through libotf2: a location for each track that has events. */
#include "report/export/export.h"
#include "support/messages.h"

#ifndef HAVE_OTF2

int export_otf2(struct report *report, const char *path)
{
    (void)report, (void)path;
    return fail("this calltap was built without libotf2 3 (install it, as the package "
                "libopen-trace-format2-dev, and build again)");
}

#else

#include "report/export/otf2.h"

#include <dirent.h>
#include <errno.h>
#include <fts.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define ARCHIVE "traces"
#define EVENT_CHUNK_SIZE (1 << 20)
#define BYTES_FOR_A_MEMBER 16 /* a group's definition must fit in one chunk */

struct otf2 {
    OTF2_Archive *archive;
    struct definitions definitions;
    int error;        /* the library's first */
    int system_error; /* its errno, if it has one */
};

/* A track's state. */
struct lane {
    OTF2_EvtWriter *writer; /* NULL until it is needed */
    OTF2_LocationRef location;
    OTF2_TimeStamp now;
    VECTOR(OTF2_RegionRef) open;
};

static OTF2_ErrorCode keep_error(void *context, const char *file, uint64_t line,
                                 const char *function, OTF2_ErrorCode code, const char *pattern,
                                 va_list arguments)
{
    struct otf2 *otf2 = context;
    (void)file, (void)line, (void)function, (void)pattern, (void)arguments;
    if (!otf2->error && code > OTF2_SUCCESS) {
        otf2->error = code;
        otf2->system_error = code <= OTF2_ERROR_EXDEV ? errno : 0;
    }
    return code;
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location,
                                   void *writer, bool final)
{
    (void)context, (void)type, (void)location, (void)writer, (void) final;
    return OTF2_FLUSH;
}

/* Refusing a second chunk makes the library write the first. By itself, it keeps 128 MiB. */
static void *allocate_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location,
                            void **chunk, uint64_t size)
{
    (void)context, (void)type, (void)location;
    return *chunk ? NULL : (*chunk = must(malloc(size)));
}

static void free_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk,
                       bool final)
{
    (void)context, (void)type, (void)location, (void) final;
    free(*chunk);
    *chunk = NULL;
}

static void add_location(struct otf2 *otf2, const struct track *track)
{
    static const OTF2_LocationType types[] = {[TRACK_THREAD] = OTF2_LOCATION_TYPE_CPU_THREAD,
                                              [TRACK_QUEUE] = OTF2_LOCATION_TYPE_ACCELERATOR_STREAM,
                                              [TRACK_COUNTER] = OTF2_LOCATION_TYPE_METRIC};
    struct definitions *definitions = &otf2->definitions;
    struct lane *lane = track->state;
    char *name OWNED =
        format(track->tid == UNKNOWN ? "%s" : "%s %lld", track->name, (long long)track->tid);
    lane->location = definitions->locations.count;
    lane->writer = OTF2_Archive_GetEvtWriter(otf2->archive, lane->location);
    *PUSH(definitions->locations) = (struct location){
        track->process, define_string(definitions, name), .type = types[track->kind]};
}

static void begin_track(void *context, struct track *track)
{
    struct otf2 *otf2 = context;
    const struct process *process = track->process;
    track->state = allocate(sizeof(struct lane));
    if (process->rank == UNKNOWN || track->kind != TRACK_THREAD)
        return;
    struct rank *rank = define_rank(&otf2->definitions, process->job, process->rank);
    if (rank->location == OTF2_UNDEFINED_LOCATION) {
        rank->location = otf2->definitions.locations.count;
        add_location(otf2, track);
    }
}

/* The track's lane, with its clock moved on to that time. */
static struct lane *lane_at(struct otf2 *otf2, const struct track *track, int64_t time_ns)
{
    struct lane *lane = track->state;
    if (!lane->writer && !otf2->error)
        add_location(otf2, track);
    if (time_ns > (int64_t)lane->now)
        lane->now = (OTF2_TimeStamp)time_ns;
    return lane;
}

static void enter(void *context, const struct track *track, const struct slice *slice)
{
    struct otf2 *otf2 = context;
    struct lane *lane = lane_at(otf2, track, slice->start_ns);
    OTF2_RegionRef region = *PUSH(lane->open) = define_region(&otf2->definitions, slice);
    if (!otf2->error)
        OTF2_EvtWriter_Enter(lane->writer, NULL, lane->now, region);
}

static void leave(void *context, const struct track *track, int64_t time_ns)
{
    struct otf2 *otf2 = context;
    struct lane *lane = lane_at(otf2, track, time_ns);
    OTF2_RegionRef region = lane->open.items[--lane->open.count];
    if (!otf2->error)
        OTF2_EvtWriter_Leave(lane->writer, NULL, lane->now, region);
}

static uint64_t size_of(int64_t bytes)
{
    return bytes < 0 ? OTF2_UNDEFINED_UINT64 : (uint64_t)bytes;
}

static void add_endpoint(void *context, const struct track *track, const struct endpoint *endpoint)
{
    struct otf2 *otf2 = context;
    struct definitions *definitions = &otf2->definitions;
    int64_t job = track->process->job;
    bool is_message = endpoint->kind != ENDPOINT_COLLECTIVE;
    OTF2_CollectiveOp operation;
    if (otf2->error || track->process->rank == UNKNOWN ||
        (is_message ? endpoint->peer < 0 : !collective_operation(endpoint->function, &operation)))
        return;
    OTF2_CommRef communicator = define_communicator(definitions, job, endpoint->communicator);
    define_member(definitions, communicator, job, track->process->rank);
    uint32_t peer = endpoint->peer < 0
                        ? OTF2_COLLECTIVE_ROOT_NONE
                        : define_member(definitions, communicator, job, endpoint->peer);
    struct lane *lane = lane_at(otf2, track, is_message ? endpoint->time_ns : endpoint->start_ns);
    if (is_message) {
        (endpoint->kind == ENDPOINT_SEND ? OTF2_EvtWriter_MpiSend : OTF2_EvtWriter_MpiRecv)(
            lane->writer, NULL, lane->now, peer, communicator, (uint32_t)endpoint->tag,
            size_of(endpoint->bytes));
        return;
    }
    OTF2_EvtWriter_MpiCollectiveBegin(lane->writer, NULL, lane->now);
    OTF2_EvtWriter_MpiCollectiveEnd(
        lane->writer, NULL, lane_at(otf2, track, endpoint->time_ns)->now, operation, communicator,
        peer, size_of(endpoint->bytes), size_of(endpoint->bytes_received));
}

static void add_value(void *context, const struct track *track, const struct reading *reading)
{
    struct otf2 *otf2 = context;
    struct definitions *definitions = &otf2->definitions;
    struct lane *lane = lane_at(otf2, track, reading->start_ns);
    if (!otf2->error)
        OTF2_EvtWriter_Metric(
            lane->writer, NULL, lane->now,
            number_index(&definitions->metrics, define_string(definitions, track->name)), 1,
            &(OTF2_Type){OTF2_TYPE_DOUBLE}, &(OTF2_MetricValue){.floating_point = reading->value});
}

static void end_track(void *context, const struct track *track)
{
    struct otf2 *otf2 = context;
    struct definitions *definitions = &otf2->definitions;
    struct lane *lane = track->state;
    if (lane->writer) {
        OTF2_EvtWriter_GetNumberOfEvents(lane->writer,
                                         &definitions->locations.items[lane->location].events);
        OTF2_Archive_CloseEvtWriter(otf2->archive, lane->writer);
    }
    definitions->end_ns = lane->now > definitions->end_ns ? lane->now : definitions->end_ns;
    free(lane->open.items);
    free(lane);
}

/* Readers want both files of every location, however empty. */
static void finish_archive(struct otf2 *otf2, const struct run *run)
{
    OTF2_Archive *archive = otf2->archive;
    size_t written = otf2->definitions.locations.count;
    definitions_complete(&otf2->definitions);
    OTF2_Archive_OpenDefFiles(archive);
    for (size_t i = 0; i < otf2->definitions.locations.count && !otf2->error; i++) {
        if (i >= written)
            OTF2_Archive_CloseEvtWriter(archive, OTF2_Archive_GetEvtWriter(archive, i));
        OTF2_Archive_CloseDefWriter(archive, OTF2_Archive_GetDefWriter(archive, i));
    }
    OTF2_Archive_CloseDefFiles(archive);
    OTF2_Archive_CloseEvtFiles(archive);
    definitions_write(&otf2->definitions, run, OTF2_Archive_GetGlobalDefWriter(archive));
}

static int write_archive(struct report *report, const char *directory, const char *path)
{
    static const OTF2_FlushCallbacks flushing = {always_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {allocate_chunk, free_chunk};
    struct otf2 otf2 = {0};
    OTF2_Error_RegisterCallback(keep_error, &otf2);
    otf2.archive =
        OTF2_Archive_Open(directory, ARCHIVE, OTF2_FILEMODE_WRITE, EVENT_CHUNK_SIZE,
                          OTF2_CHUNK_SIZE_MIN + BYTES_FOR_A_MEMBER * report->run.processes.count,
                          OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    OTF2_Archive_SetFlushCallbacks(otf2.archive, &flushing, NULL);
    OTF2_Archive_SetMemoryCallbacks(otf2.archive, &memory, NULL);
    OTF2_Archive_SetSerialCollectiveCallbacks(otf2.archive);
    OTF2_Archive_SetCreator(otf2.archive, "calltap " VERSION);
    OTF2_Archive_OpenEvtFiles(otf2.archive);
    definitions_begin(&otf2.definitions, &report->run);
    int result = tracks_visit(report, &(struct track_visitor){&otf2, &otf2.error, NULL, begin_track,
                                                              enter, leave, add_endpoint, add_value,
                                                              .end_track = end_track});
    if (!result && !otf2.error && otf2.definitions.locations.count == 0)
        result = fail("%s has no events here, and OTF2 has no empty archive (widen the selection)",
                      report->directory);
    if (!result && !otf2.error)
        finish_archive(&otf2, &report->run);
    OTF2_Archive_Close(otf2.archive);
    OTF2_Error_RegisterCallback(NULL, NULL);
    definitions_free(&otf2.definitions);
    return !result && otf2.error ? fail("cannot write %s: %s (choose another directory)", path,
                                        otf2.system_error ? strerror(otf2.system_error)
                                                          : OTF2_Error_GetDescription(otf2.error))
                                 : result;
}

/* The anchor is last, so that it appears after all the rest. */
static const char *const parts[] = {ARCHIVE, ARCHIVE ".def", ARCHIVE ".otf2"};

/* An earlier archive is replaced, but no file that is not an archive's. */
static int check_replaceable(const char *directory)
{
    char *locations OWNED = format("%s/" ARCHIVE, directory);
    char *anchor OWNED = format("%s/" ARCHIVE ".otf2", directory);
    DIR *listing = opendir(locations);
    int error = listing || errno == ENOENT ? 0 : errno;
    bool has_anchor = access(anchor, F_OK) == 0;
    for (struct dirent *file; listing && (file = readdir(listing));) {
        struct span suffix = span_of(file->d_name + strspn(file->d_name, "0123456789"));
        if (!span_matches_any(span_of(file->d_name), ".,..") &&
            !(has_anchor && span_matches_any(suffix, ".evt,.def")))
            error = ENOTEMPTY;
    }
    if (listing)
        closedir(listing);
    return error
               ? fail("cannot write %s: %s (choose another directory)", locations, strerror(error))
               : 0;
}

/* 0 or a negative errno. */
static int sync_archive(const char *directory)
{
    FTS *tree =
        must(fts_open((char *[]){(char *)directory, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL));
    int error = 0;
    for (const FTSENT *file; !error && (file = fts_read(tree));)
        error = file->fts_info == FTS_F ? sync_path(file->fts_path) : 0;
    fts_close(tree);
    return error;
}

struct move {
    char *from, *to;
};

/*
 * Moves the earlier archive's parts aside, its anchor first, and then the new parts in. A failure
 * undoes the moves.
 */
static int replace_archive(struct temporary *temporary, const char *directory)
{
    struct move moves[2 * LENGTH(parts)];
    size_t count = 0, done = 0;
    for (size_t i = LENGTH(parts); i-- > 0;) {
        char *earlier OWNED = format("%s/%s", directory, parts[i]);
        if (access(earlier, F_OK) == 0)
            moves[count++] = (struct move){format("%s", earlier),
                                           format("%s/earlier-%s", temporary->path, parts[i])};
    }
    int error = count > 0 ? sync_archive(temporary->path) : 0;
    for (size_t i = 0; i < LENGTH(parts); i++)
        moves[count++] = (struct move){format("%s/%s", temporary->path, parts[i]),
                                       format("%s/%s", directory, parts[i])};
    sigset_t mask = signals_hold();
    while (!error && done < count)
        if (rename(moves[done].from, moves[done].to) == 0)
            done++;
        else
            error = -errno;
    while (error && done > 0 && rename(moves[done - 1].to, moves[done - 1].from) == 0)
        done--;
    temporary->kept = error && done > 0;
    signals_release(&mask);
    for (size_t i = 0; i < count; i++) {
        free(moves[i].from);
        free(moves[i].to);
    }
    if (temporary->kept)
        say("parts of the archives are left in %s, until calltap next writes to %s",
            temporary->path, directory);
    return error ? fail("cannot write %s: %s", directory, strerror(-error)) : 0;
}

int export_otf2(struct report *report, const char *path)
{
    if (report_open_run(report) || check_replaceable(path))
        return -1;
    bool created = mkdir(path, 0777) == 0;
    struct temporary *temporary =
        created || errno == EEXIST ? temporary_new(path, S_IFDIR | 0777) : NULL;
    int result = temporary ? write_archive(report, temporary->path, path)
                           : fail("cannot write in %s: %s (name a directory for the archive)", path,
                                  strerror(errno));
    if (!result)
        result = replace_archive(temporary, path);
    temporary_free(temporary);
    if (result && created)
        rmdir(path);
    return result;
}

#endif
