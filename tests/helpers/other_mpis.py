"""MPI libraries from conda-forge. With `-abi` after its name, one has MPI 5's standard ABI."""

from conda import conda_prefix


class OtherMpi:
    def __init__(self, name):
        self.standard = name.endswith("-abi")
        self.name = name.removesuffix("-abi")
        self.prefix = conda_prefix(self.name)
        # Intel's package has no headers, and MPICH's serve.
        self.headers = (conda_prefix("mpich-5") if self.name == "intel-mpi"
                        else self.prefix) / "include"
        self.variables = {"OMPI_MCA_pml": "ob1", "FI_PROVIDER": "tcp", "I_MPI_WAIT_MODE": 1,
                          "HWLOC_COMPONENTS": "-opencl,-gl"}
        if self.name == "intel-mpi":
            self.variables["I_MPI_ROOT"] = self.prefix

    def build(self, build, source):
        libraries = self.prefix / "lib"
        return build(source, f"-I{self.headers}", f"-L{libraries}", f"-Wl,-rpath,{libraries}",
                     "-Wl,--allow-shlib-undefined",
                     *(["-DMPI_ABI", "-lmpi_abi"] if self.standard else ["-lmpi"]))

    def start(self, ranks, *options, hosts=()):
        """The words before the program."""
        where = ",".join(f"{host}:{ranks // len(hosts)}" for host in hosts)
        if self.name == "intel-mpi" and hosts:
            options += "-ppn", ranks // len(hosts)
        if self.name == "openmpi-5" and hosts:
            options += "--map-by", f"ppr:{ranks // len(hosts)}:node:oversubscribe"
        return [self.prefix / "bin/mpiexec", "-n", ranks, *options,
                *(["-host" if self.name == "openmpi-5" else "-hosts", where] if hosts else [])]
