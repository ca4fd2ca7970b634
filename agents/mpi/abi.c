/*
 * The three binary interfaces. Open MPI's handles are pointers, MPICH's are ints, and those of MPI
 * 5's standard one are pointers of which the predefined ones are small numbers.
 */
#include "agents/mpi/mpi.h"

#define MAX_LIBRARY_VERSION 8192
#define MAX_ERROR_STRING 1024
#define MAX_NAMED_ERRORS 1024
#define STANDARD_BYTE 0x247

/* A predefined handle: its name after MPI_, its object after ompi_mpi_, and its numbers. */
static const struct {
    char set[12], name[20], open_mpi[20];
    uint32_t mpich, standard;
} handles[] = {
    {"mpi_comm", "COMM_WORLD", "comm_world", 0x44000000, 0x101},
    {"mpi_comm", "COMM_NULL", "comm_null", 0x04000000, 0x100},
    {"mpi_comm", "COMM_SELF", "comm_self", 0x44000001, 0x102},
    {"mpi_type", "DATATYPE_NULL", "datatype_null", 0x0c000000, 0x200},
    {"mpi_type", "CHAR", "char", 0x4c000101, 0x243},
    {"mpi_type", "SIGNED_CHAR", "signed_char", 0x4c000118, 0x244},
    {"mpi_type", "UNSIGNED_CHAR", "unsigned_char", 0x4c000102, 0x245},
    {"mpi_type", "BYTE", "byte", 0x4c00010d, STANDARD_BYTE},
    {"mpi_type", "PACKED", "packed", 0x4c00010f, 0x207},
    {"mpi_type", "SHORT", "short", 0x4c000203, 0x208},
    {"mpi_type", "UNSIGNED_SHORT", "unsigned_short", 0x4c000204, 0x20c},
    {"mpi_type", "INT", "int", 0x4c000405, 0x209},
    {"mpi_type", "UNSIGNED", "unsigned", 0x4c000406, 0x20d},
    {"mpi_type", "LONG", "long", 0x4c000807, 0x20a},
    {"mpi_type", "UNSIGNED_LONG", "unsigned_long", 0x4c000808, 0x20e},
    {"mpi_type", "LONG_LONG", "long_long_int", 0x4c000809, 0x20b},
    {"mpi_type", "UNSIGNED_LONG_LONG", "unsigned_long_long", 0x4c000819, 0x20f},
    {"mpi_type", "FLOAT", "float", 0x4c00040a, 0x210},
    {"mpi_type", "DOUBLE", "double", 0x4c00080b, 0x214},
    {"mpi_type", "LONG_DOUBLE", "long_double", 0x4c00100c, 0x220},
    {"mpi_type", "C_BOOL", "c_bool", 0x4c00013f, 0x238},
    {"mpi_type", "INT8_T", "int8_t", 0x4c000137, 0x240},
    {"mpi_type", "INT16_T", "int16_t", 0x4c000238, 0x248},
    {"mpi_type", "INT32_T", "int32_t", 0x4c000439, 0x250},
    {"mpi_type", "INT64_T", "int64_t", 0x4c00083a, 0x258},
    {"mpi_type", "UINT8_T", "uint8_t", 0x4c00013b, 0x241},
    {"mpi_type", "UINT16_T", "uint16_t", 0x4c00023c, 0x249},
    {"mpi_type", "UINT32_T", "uint32_t", 0x4c00043d, 0x251},
    {"mpi_type", "UINT64_T", "uint64_t", 0x4c00083e, 0x259},
    {"mpi_type", "DOUBLE_INT", "double_int", 0x8c000001, 0x229},
    {"mpi_type", "2INT", "2int", 0x4c000816, 0x22b},
    {"mpi_type", "CHARACTER", "character", 0x4c00011a, 0x21e},
    {"mpi_type", "INTEGER", "integer", 0x4c00041b, 0x219},
    {"mpi_type", "REAL", "real", 0x4c00041c, 0x21a},
    {"mpi_type", "LOGICAL", "logical", 0x4c00041d, 0x218},
    {"mpi_type", "COMPLEX", "cplex", 0x4c00081e, 0x21b},
    {"mpi_type", "DOUBLE_PRECISION", "dblprec", 0x4c00081f, 0x21c},
    {"mpi_type", "DOUBLE_COMPLEX", "dblcplex", 0x4c001022, 0x21d},
    {"mpi_op", "MAX", "op_max", 0x58000001, 0x23},
    {"mpi_op", "MIN", "op_min", 0x58000002, 0x22},
    {"mpi_op", "SUM", "op_sum", 0x58000003, 0x21},
    {"mpi_op", "PROD", "op_prod", 0x58000004, 0x24},
    {"mpi_op", "LAND", "op_land", 0x58000005, 0x30},
    {"mpi_op", "BAND", "op_band", 0x58000006, 0x28},
    {"mpi_op", "LOR", "op_lor", 0x58000007, 0x31},
    {"mpi_op", "BOR", "op_bor", 0x58000008, 0x29},
    {"mpi_op", "LXOR", "op_lxor", 0x58000009, 0x32},
    {"mpi_op", "BXOR", "op_bxor", 0x5800000a, 0x2a},
    {"mpi_op", "MINLOC", "op_minloc", 0x5800000b, 0x38},
    {"mpi_op", "MAXLOC", "op_maxloc", 0x5800000c, 0x39},
    {"mpi_op", "REPLACE", "op_replace", 0x5800000d, 0x3c},
    {"mpi_op", "NO_OP", "op_no_op", 0x5800000e, 0x3d},
};

struct mpi_abi mpi_abi;

/* From the very first object, since a C executable holds its own copy. */
static word open_mpi_object(const char *name)
{
    char symbol[48];
    stpcpy(stpcpy(symbol, "ompi_"), name);
    return (word)calltap_find_next(NULL, symbol, false);
}

static bool is_mpich(void)
{
    static char version[MAX_LIBRARY_VERSION];
    int length;
    struct own_work work = own_work_begin(false);
    int error = OWN(Get_library_version, (word)version, (word)&length);
    own_work_end(work);
    return !error && span_matches_any(span_of(version), "*MPICH*,*MVAPICH*,Intel(R) MPI*");
}

/* From MPI 5, either library can be built for a third interface, and still tells its own name. */
static bool is_standard_abi(void)
{
    int (*get_version)(int *, int *) = calltap_find_next(&mpi_agent, "PMPI_Abi_get_version", false);
    int major = 0, minor;
    return get_version && !get_version(&major, &minor) && major > 0;
}

static struct mpi_abi find_abi(void)
{
    if (is_standard_abi())
        return (struct mpi_abi){.known = true,
                                .standard = true,
                                .world = handles[0].standard,
                                .null_comm = handles[1].standard,
                                .null_request = 0x180,
                                .no_op = 0x3d,
                                .in_place = 1,
                                .ignored_status = 0,
                                .root = -4,
                                .any_source = -1,
                                .any_tag = -2,
                                .proc_null = -3,
                                .cartesian = 211,
                                .graph = 212,
                                .truncated = 15,
                                .in_status = 19,
                                .still_pending = 18};
    if (open_mpi_object("mpi_comm_world"))
        return (struct mpi_abi){.known = true,
                                .world = open_mpi_object("mpi_comm_world"),
                                .null_comm = open_mpi_object("mpi_comm_null"),
                                .null_request = open_mpi_object("request_null"),
                                .no_op = open_mpi_object("mpi_op_no_op"),
                                .in_place = 1,
                                .ignored_status = 0,
                                .root = -4,
                                .any_source = -1,
                                .any_tag = -1,
                                .proc_null = -2,
                                .cartesian = 1,
                                .graph = 2,
                                .truncated = 15,
                                .in_status = 18,
                                .still_pending = 19};
    if (is_mpich())
        return (struct mpi_abi){.known = true,
                                .narrow = true,
                                .world = handles[0].mpich,
                                .null_comm = handles[1].mpich,
                                .null_request = 0x2c000000,
                                .no_op = 0x5800000e,
                                .in_place = UINT64_MAX,
                                .ignored_status = 1,
                                .root = -3,
                                .any_source = -2,
                                .any_tag = -1,
                                .proc_null = -1,
                                .cartesian = 2,
                                .graph = 1,
                                .truncated = 14,
                                .in_status = 17,
                                .still_pending = 18};
    return (struct mpi_abi){0};
}

void mpi_detect(void)
{
    static bool detected;
    if (__atomic_load_n(&detected, __ATOMIC_ACQUIRE))
        return;
    mpi_abi = find_abi();
    if (!mpi_abi.known)
        calltap_note("its MPI has neither Open MPI's interface nor MPICH's, nor the standard one: "
                     "no rank or messages are recorded");
    __atomic_store_n(&detected, true, __ATOMIC_RELEASE);
}

uint64_t mpi_bytes(uint64_t count, word type)
{
    /* With nothing to move, the type may be MPI_DATATYPE_NULL, whose size is an error to ask. */
    int64_t size = 0;
    bool known = count == 0 || (!OWN(Type_size_x, type, (word)&size) && size >= 0);
    return known ? count * (uint64_t)size : UNKNOWN_BYTES;
}

struct mpi_status standard_status_at(word array, int index)
{
    const struct standard_status *status = (const struct standard_status *)array + index;
    int cancelled = 0;
    int64_t bytes = 0;
    struct own_work work = own_work_begin(false);
    OWN(Test_cancelled, (word)status, (word)&cancelled);
    OWN(Get_elements_x, (word)status, STANDARD_BYTE, (word)&bytes);
    own_work_end(work);
    return (struct mpi_status){status->source, status->tag, status->error, cancelled,
                               bytes < 0 ? UNKNOWN_BYTES : (uint64_t)bytes};
}

void mpi_define_constants(void *unused)
{
    (void)unused;
    char name[32];
    calltap_define_constant("mpi_error", 0, "MPI_SUCCESS");
    if (!mpi_abi.known)
        return;
    calltap_define_constant("mpi_rank", (uint64_t)(int64_t)mpi_abi.any_source, "MPI_ANY_SOURCE");
    calltap_define_constant("mpi_rank", (uint64_t)(int64_t)mpi_abi.proc_null, "MPI_PROC_NULL");
    calltap_define_constant("mpi_rank", (uint64_t)(int64_t)mpi_abi.root, "MPI_ROOT");
    calltap_define_constant("mpi_tag", (uint64_t)(int64_t)mpi_abi.any_tag, "MPI_ANY_TAG");
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++) {
        stpcpy(stpcpy(name, "mpi_"), handles[i].open_mpi);
        word handle = mpi_abi.narrow     ? handles[i].mpich
                      : mpi_abi.standard ? handles[i].standard
                                         : open_mpi_object(name);
        stpcpy(stpcpy(name, "MPI_"), handles[i].name);
        if (handle)
            calltap_define_constant(handles[i].set, handle, name);
    }
}

int mpi_error_class(int error)
{
    int error_class = 0;
    if (mpi_is_active)
        OWN(Error_class, (word)error, (word)&error_class);
    return error_class;
}

/* MPICH gives each failure a code of its own. */
static bool is_new_error(int error)
{
    static int named[MAX_NAMED_ERRORS];
    for (int *entry = named; entry < named + MAX_NAMED_ERRORS; entry++) {
        int found = __atomic_load_n(entry, __ATOMIC_RELAXED);
        if (!found && __atomic_compare_exchange_n(entry, &found, error, false, __ATOMIC_RELAXED,
                                                  __ATOMIC_RELAXED))
            return true;
        if (found == error)
            return false;
    }
    NOTE_ONCE("its MPI calls failed with over 1,024 different codes; the later ones have no name");
    return false;
}

void mpi_name_error(int error)
{
    /* The first classes have the same numbers in all three. */
    static const char classes[][16] = {"",
                                       "MPI_ERR_BUFFER",
                                       "MPI_ERR_COUNT",
                                       "MPI_ERR_TYPE",
                                       "MPI_ERR_TAG",
                                       "MPI_ERR_COMM",
                                       "MPI_ERR_RANK"};
    char text[MAX_ERROR_STRING] = "";
    int length;
    if (!mpi_abi.known || !is_new_error(error))
        return;
    struct own_work work = own_work_begin(false);
    int error_class = mpi_error_class(error);
    if (error_class > 0 && error_class < (int)(sizeof classes / sizeof *classes))
        memcpy(text, classes[error_class], sizeof *classes);
    else if (error_class > 0)
        OWN(Error_string, (word)error_class, (word)text, (word)&length);
    own_work_end(work);
    text[strcspn(text, ":,\n")] = '\0';
    if (*text)
        calltap_define_constant("mpi_error", (uint64_t)(int64_t)error, text);
}
