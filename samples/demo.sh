#!/bin/sh
# Profiles each sample that was built in $1, and shows the results.
set -u
cd "$1" || exit 1
failed=0

# show NAME BUILT-FILE PACKAGES COMMAND...
show() {
    name=$1 built=$2 packages=$3
    shift 3
    printf '\n==== %s ====\n' "$name"
    if [ ! -e "$built" ]; then
        echo "Skipped: it needs $packages"
        return
    fi
    echo "\$ calltap profile $*"
    bin/calltap profile --force -o "demo/$name" "$@" 2>&1 || failed=1
}

# Open MPI wants leave to run as root, and on fewer cores than ranks.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

show threads samples/threads 'a C compiler' samples/threads
show mpi samples/mpi 'openmpi-bin and libopenmpi-dev' mpirun -n 2 samples/mpi
show opencl samples/opencl 'ocl-icd-opencl-dev and pocl-opencl-icd' samples/opencl
show java samples/java/run.sh 'default-jdk-headless and libjna-java' samples/java/run.sh
if [ -e demo/java/csv/dispatches.csv ]; then
    printf '\n$ head -4 demo/java/csv/dispatches.csv\n'
    head -4 demo/java/csv/dispatches.csv
fi
printf '\nThe runs are in %s/demo/, and the command is %s/bin/calltap.\n' "$1" "$1"
exit $failed
