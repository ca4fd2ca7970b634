"""Real hosts on one machine: namespaces with their own name, clocks, network, disk and sshd.

Their network has no way out. `shared` is on every host, and `local` is each host's own.
"""

import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import install_at, need, need_namespaces, run, until

NAMESPACES = ["--uts", "--net", "--mount", "--time", "--pid"]
# Seconds ahead of the real wall clock, and drift in ppm. `bare` has no calltap, `down` no sshd.
CLOCKS = {"head": (0, 0), "east": (3, 50), "west": (-2, -50), "bare": (0, 0), "down": (0, 0)}
ADDRESSES = {name: f"10.77.0.{number}" for number, name in enumerate(CLOCKS, 1)}

SSHD_CONFIG = """\
HostKey {base}/home/.ssh/id_ed25519
AuthorizedKeysFile {base}/home/.ssh/id_ed25519.pub
StrictModes no
UsePAM no
PidFile none
MaxStartups 100
SetEnv LD_PRELOAD={skew} TMPDIR={base}/local/tmp
"""

SSH_CONFIG = """\
StrictHostKeyChecking no
UserKnownHostsFile /dev/null
LogLevel ERROR
KexAlgorithms curve25519-sha256
"""

BOOT = """\
set -e
hostname {name}
for directory in /run /dev/shm {base}/local {hidden}; do mount -t tmpfs none $directory; done
for file in hosts passwd; do mount --bind {base}/$file /etc/$file; done
mkdir /run/sshd {base}/local/tmp
echo {epoch} {ahead} {ppm} >/run/skew
ip link set lo up
[ {name} != down ] || {{ echo not listening; exec sleep infinity; }}
exec {sshd} -D -e -f {base}/sshd_config
"""

SLURM_CONF = """\
ClusterName=test
SlurmctldHost=head
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SchedulerType=sched/builtin
SlurmdParameters=config_overrides
StateSaveLocation=/run/slurm-state
SlurmdSpoolDir=/run/slurm-spool
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile=/run/slurmctld.log
SlurmdLogFile=/run/slurmd.log
TmpFS=/run
ReturnToService=2
NodeName=east,west CPUs=4 State=UNKNOWN
PartitionName=all Nodes=ALL Default=YES State=UP
"""


class Cluster:
    def __init__(self, base, skew):
        self.base, self.shared, self.local = base, base / "shared", base / "local"
        self.keepers, self.inits = [], {}
        self.calltap = install_at(base / "opt")
        self.environment = {"HOME": base / "home", "TMPDIR": self.local / "tmp", "LD_PRELOAD": skew,
                            "SLURM_CONF": base / "slurm.conf", "OMPI_MCA_btl": "self,tcp",
                            "UCX_TLS": "self,tcp", "HWLOC_COMPONENTS": "-opencl,-gl",
                            "SSH_AUTH_SOCK": ""}
        for directory in self.shared, self.local, base / "home/.ssh":
            directory.mkdir(parents=True)
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", base / "home/.ssh/id_ed25519")
        (base / "home/.ssh/config").write_text(SSH_CONFIG)
        (base / "sshd_config").write_text(SSHD_CONFIG.format(base=base, skew=skew))
        (base / "slurm.conf").write_text(SLURM_CONF)
        (base / "hosts").write_text("127.0.0.1 localhost\n" + "".join(
            f"{address} {name}\n" for name, address in ADDRESSES.items()))
        (base / "passwd").write_text(
            f"root:*:0:0::{base}/home:/bin/bash\nsshd:*:100:65534::/run/sshd:/bin/false\n")

    def boot(self, name):
        ahead, ppm = CLOCKS[name]
        script = BOOT.format(name=name, base=self.base, sshd=need_daemon("sshd"), ppm=ppm,
                             hidden=self.base / "opt" if name == "bare" else "",
                             epoch=time.time_ns(), ahead=ahead * 10**9)
        log = self.base / f"{name}.log"
        with log.open("w") as output:
            keeper = subprocess.Popen(
                ["unshare", *NAMESPACES, "--monotonic", str(1000 * len(self.keepers)), "--fork",
                 "--kill-child", "--mount-proc", "sh", "-c", script],
                stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        self.keepers.append(keeper)
        until(lambda: "listening" in log.read_text() or keeper.poll() is not None)
        assert keeper.poll() is None, log.read_text()
        self.inits[name] = int(Path(f"/proc/{keeper.pid}/task/{keeper.pid}/children").read_text())

    def ip(self, name, commands):
        run("nsenter", "--net", "-t", self.inits[name], "ip", "-batch", "-", input=commands)

    def start(self):
        for name in CLOCKS:
            self.boot(name)
        self.ip("head", f"link add eth0 type bridge\naddress add {ADDRESSES['head']}/24 dev eth0\n"
                "link set eth0 up\n")
        for name in list(CLOCKS)[1:]:
            self.ip("head", f"link add name {name} type veth peer eth0 netns {self.inits[name]}\n"
                    f"link set dev {name} master eth0 up\n")
            self.ip(name, f"address add {ADDRESSES[name]}/24 dev eth0\nlink set eth0 up\n")
        for name in CLOCKS.keys() - {"down"}:
            until(lambda: self.run("ssh", name, "true", status=None).returncode == 0)

    def start_slurm(self):
        self.run(need_daemon("slurmctld"))
        for name in "east", "west":
            self.run(need_daemon("slurmd"), on=name)
        until(lambda: self.run("sinfo", "-h", "-t", "idle", "-o", "%D").stdout.strip() == "2")

    def stop(self):
        """A host's first process takes all its others with it."""
        for keeper in self.keepers:
            keeper.send_signal(signal.SIGKILL)
            keeper.wait()

    def command(self, *words, on="head", cwd=None, env=None):
        variables = {**self.environment, **(env or {})}
        settings = [f"{name}={value}" for name, value in variables.items()]
        return ["nsenter", *NAMESPACES, "-t", self.inits[on], "env", "-C", cwd or self.local,
                *settings, *words]

    def run(self, *words, on="head", cwd=None, env=None, **options):
        return run(*self.command(*words, on=on, cwd=cwd, env=env), **options)

    def shell(self, script, **options):
        return self.run("sh", "-c", script, **options)

    def path(self, on, path=""):
        """A path under a host's `local`, as the tests can reach it."""
        return Path(f"/proc/{self.inits[on]}/root{self.local}") / path

    def bring(self, path="run", on="head"):
        """Copies a run, as a host sees it, to `run` in the test's directory."""
        run("rm", "-rf", "run")
        run("cp", "-a", "--no-preserve=ownership",
            f"/proc/{self.inits[on]}/root{self.local / path}", "run")

    def wipe(self):
        for name in CLOCKS:
            self.shell(f"rm -rf {shlex.quote(str(self.local))}/* && mkdir tmp", on=name)
        run("find", self.shared, "-mindepth", "1", "-delete")


def need_daemon(name):
    path = f"/usr/sbin/{name}"
    if not os.access(path, os.X_OK):
        pytest.skip(f"{name} is not installed (`.ci/packages hosts` installs it)")
    return path


def open_cluster(base, skew):
    if os.geteuid() != 0:
        pytest.skip("only root can set up hosts with an sshd")
    need("ssh"), need_daemon("sshd"), need("ip"), need_namespaces(*NAMESPACES, "--fork")
    cluster = Cluster(base, skew)
    try:
        cluster.start()
        yield cluster
    finally:
        cluster.stop()
