#include "formats/analysis/alignment.h"

void run_align(struct run *run)
{
    (void)run;
}
