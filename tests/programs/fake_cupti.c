/*
 * NVIDIA's driver and CUPTI for tests that have no GPU. Its one GPU is that of opencl_disguise.c,
 * is always active, and reads a byte in each nanosecond.
 *
 *   CUPTI_ERROR   what a new session fails with
 *   CUPTI_LOCK    a file, which the only reader has locked
 */
#include "check.h"
#include "launcher/gpu/cupti.h"

#include <fcntl.h>
#include <sys/file.h>

#define INTERVAL_NS 100000
#define IMAGE_SAMPLES 100 /* far fewer than come between two readings */
#define ERROR_BUSY 26

static uint64_t (*read_clock)(void);
static uint64_t image_start_ns, decoded_ns, stopped_ns = UINT64_MAX;

int cuInit(unsigned flags)
{
    return (int)flags;
}

int cuDeviceGetCount(int *count)
{
    *count = 1;
    return 0;
}

int cuDeviceGet(int *device, int index)
{
    return *device = index;
}

int cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, (size_t)size, "A GPU");
    return device;
}

int cuDeviceGetUuid(uint8_t *uuid, int device)
{
    static const char bytes[DEVICE_UUID_SIZE + 1] = "sixteen bytes...";
    memcpy(uuid, bytes, DEVICE_UUID_SIZE);
    return device;
}

/* 1 GHz on 8 bits, and on both edges of the clock, is two bytes in a nanosecond. */
int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    *value = attribute == 36 ? 1000000 : 8;
    return device;
}

int cuptiGetResultString(int error, const char **name)
{
    *name = "CUPTI_ERROR_NOT_SUPPORTED";
    return !error;
}

int cuptiActivityRegisterTimestampCallback(uint64_t (*clock)(void))
{
    read_clock = clock;
    return 0;
}

#define SUCCEEDS(function) \
    int function(const struct cupti_head *head) \
    { \
        return head->size < sizeof *head; \
    }

SUCCEEDS(cuptiProfilerInitialize)
SUCCEEDS(cuptiDeviceGetChipName)
SUCCEEDS(cuptiPmSamplingGetCounterAvailability)
SUCCEEDS(cuptiProfilerHostInitialize)
SUCCEEDS(cuptiProfilerHostDeinitialize)
SUCCEEDS(cuptiProfilerHostConfigAddMetrics)
SUCCEEDS(cuptiProfilerHostGetConfigImageSize)
SUCCEEDS(cuptiProfilerHostGetConfigImage)
SUCCEEDS(cuptiPmSamplingDisable)
SUCCEEDS(cuptiPmSamplingSetConfig)
SUCCEEDS(cuptiPmSamplingGetCounterDataSize)
SUCCEEDS(cuptiPmSamplingCounterDataImageInitialize)

int cuptiPmSamplingEnable(struct cupti_new_session *made)
{
    const char *error = getenv("CUPTI_ERROR"), *lock = getenv("CUPTI_LOCK");
    made->session = &decoded_ns;
    if (lock && flock(open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600), LOCK_EX | LOCK_NB) != 0)
        return ERROR_BUSY;
    return error ? (int)number(error) : 0;
}

int cuptiPmSamplingStart(struct cupti_object *session)
{
    decoded_ns = read_clock();
    return !session->object;
}

int cuptiPmSamplingStop(struct cupti_object *session)
{
    stopped_ns = read_clock();
    return !session->object;
}

int cuptiPmSamplingDecodeData(struct cupti_decoding *decoding)
{
    const uint64_t now_ns = read_clock();
    const uint64_t due = ((now_ns < stopped_ns ? now_ns : stopped_ns) - decoded_ns) / INTERVAL_NS;
    image_start_ns = decoded_ns;
    decoded_ns += (due < IMAGE_SAMPLES ? due : IMAGE_SAMPLES) * INTERVAL_NS;
    if (due > IMAGE_SAMPLES)
        decoding->stop_reason = CUPTI_IMAGE_IS_FULL;
    return 0;
}

int cuptiPmSamplingGetCounterDataInfo(struct cupti_image_contents *contents)
{
    contents->complete = (decoded_ns - image_start_ns) / INTERVAL_NS;
    return 0;
}

int cuptiPmSamplingCounterDataGetSampleInfo(struct cupti_sample_times *times)
{
    times->start_ns = image_start_ns + times->index * INTERVAL_NS;
    times->end_ns = times->start_ns + INTERVAL_NS;
    return 0;
}

int cuptiProfilerHostEvaluateToGpuValues(struct cupti_evaluation *evaluation)
{
    for (size_t i = 0; i < evaluation->count; i++)
        evaluation->values[i] = strstr(evaluation->names[i], "write") ? 0 : INTERVAL_NS;
    return 0;
}
