"""A box of water for GROMACS, and the tables of its log. The tests and the benchmark share them."""

import re
import subprocess
from pathlib import Path

TOPOLOGY = """#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
PARAMETERS = """dt = 0.0005
coulombtype = {coulomb}
rcoulomb = 0.9
rvdw = 0.9
tcoupl = v-rescale
tc-grps = system
tau-t = 0.1
ref-t = 300
ld-seed = 1
"""


def prepare(name, side_nm, length_nm=None, coulomb="pme"):
    """Writes NAME.tpr. A box that is longer than its side has water at one end only."""
    Path("water.top").write_text(TOPOLOGY)
    Path("water.mdp").write_text(PARAMETERS.format(coulomb=coulomb))
    box = [str(side_nm)] * 3
    for words in (["solvate", "-cs", "spc216", "-box", *box, "-p", "water.top", "-o", "full.gro"],
                  ["editconf", "-f", "full.gro", "-box", str(length_nm or side_nm), *box[1:],
                   "-noc", "-o", "water.gro"],
                  ["grompp", "-f", "water.mdp", "-c", "water.gro", "-p", "water.top", "-o", name]):
        subprocess.run(["gmx", "-quiet", "-nobackup", *words], check=True, capture_output=True)


def mdrun(name, steps, ranks=0, threads=1):
    launcher = ["mpirun.openmpi", "-n", str(ranks), "gmx_mpi"] if ranks else ["gmx"]
    return [*launcher, "-quiet", "-nobackup", "mdrun", "-s", name, "-nsteps", str(steps),
            "-ntomp", str(threads), *([] if ranks else ["-ntmpi", "1"]), "-pin", "off",
            "-dlb", "no", "-notunepme", "-noconfout"]


def timings():
    """The count and the seconds of each row of the last run's accounting."""
    log = Path("md.log").read_text()
    rows = re.findall(r"^ (\S.*?\S) {2,}(?:\d+ +\d+ +(\d+) +)?(\d+\.\d{3}) +\d+\.\d{3} +\d+\.\d$",
                      log[log.rindex("R E A L"):], re.MULTILINE)
    return {name: (int(count or 0), float(seconds)) for name, count, seconds in rows}


def lost_to_imbalance():
    """As a percentage of the run."""
    return float(re.search(r"due to load imbalance: ([\d.]+)", Path("md.log").read_text())[1])
