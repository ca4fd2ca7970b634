"""How fast a run is read, and in how much memory."""

import shutil
from typing import Iterator, Sequence

from measuring import (CALLTAP, FEW, MANY, MUTEX, SOME, Row, Word, best, collect, peak_mib,
                       record_with_uftrace, run, seconds)


def rows() -> Iterator[Row]:
    for name, calls in ("many", MANY), ("some", SOME), ("few", FEW):
        run(*collect(name, MUTEX, calls, 1))
    translate: Sequence[Word] = [CALLTAP, "translate", "-q", "--retranslate"]
    one, two = best(lambda: seconds(*translate, "-j1", "many"),
                    lambda: seconds(*translate, "-j2", "many"))
    yield Row("translate 100 million calls, 2 cores", f"{two:.2f} s", f"1 core {one:.2f} s",
              one / two, "at least 1.7")
    large, small = best(lambda: peak_mib(*translate, "many"), lambda: peak_mib(*translate, "some"),
                        rounds=3)
    yield Row("  its memory", f"{large:.1f} MiB", f"a tenth of them {small:.1f} MiB",
              large / small, "under 200 MiB, and level")
    large, small = best(lambda: seconds(CALLTAP, "report", "many"),
                        lambda: seconds(CALLTAP, "report", "few"), rounds=25)
    yield Row("  its summary", f"{large * 1000:.1f} ms", f"1,000 calls {small * 1000:.1f} ms",
              large / small, "at most 2")
    rate = MANY / best(
        lambda: seconds(CALLTAP, "report", "many", "-t", "events", "--format", "csv"), rounds=2)[0]
    if not shutil.which("uftrace"):
        yield Row("  events to CSV", f"{rate / 1e6:.1f} M/s", "uftrace is missing", None, "")
        return
    # The peer's rate does not depend on the length, and 100 million calls would take it 3 GB.
    record_with_uftrace(SOME)
    report, dump = (SOME / taken for taken in best(
        lambda: seconds("uftrace", "report"), lambda: seconds("uftrace", "dump"), rounds=2))
    yield Row("  calls a second", f"{MANY / two / 1e6:.0f} M/s",
              f"uftrace report {report / 1e6:.1f} M/s", MANY / two / report, "at least 40")
    yield Row("  events to CSV", f"{rate / 1e6:.1f} M/s", f"uftrace dump {dump / 1e6:.2f} M/s",
              rate / dump, "at least 5")
