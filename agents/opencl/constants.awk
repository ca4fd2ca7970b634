# Lists the constants of CL/cl.h, each under the set that prototypes know it by.
$1 != "#define" || $2 !~ /^CL_/ { next }
function emit(set) { printf "CONSTANT(\"%s\", %s)\n", set, $2; next_line = 1 }
{ next_line = 0 }
$2 == "CL_SUCCESS" || ($3 ~ /^-[0-9]+$/ && $2 !~ /^CL_BUILD_(NONE|ERROR|IN_PROGRESS)$/) { emit("cl_error") }
$2 == "CL_FALSE" || $2 == "CL_TRUE" { emit("cl_bool") }
$3 ~ /^0x[0-9A-Fa-f][0-9A-Fa-f][0-9A-Fa-f][0-9A-Fa-f]$/ { emit("cl_constant") }
next_line { next }
$2 ~ /^CL_DEVICE_TYPE_/ { emit("cl_device_type") }
$3 != "(1" { next }
$2 ~ /^CL_MEM_/ { emit("cl_mem_flags") }
$2 ~ /^CL_MAP_/ { emit("cl_map_flags") }
$2 ~ /^CL_QUEUE_/ { emit("cl_queue_flags") }
$2 ~ /^CL_MIGRATE_/ { emit("cl_migration_flags") }
