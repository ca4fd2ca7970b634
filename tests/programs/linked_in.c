/* Uses OpenMP. With OWN_MPI, it defines what a static MPI library would. */
#include <stdio.h>

#ifdef OWN_MPI
int PMPI_Init(void);
int PMPI_Init(void)
{
    return 0;
}
#endif

int main(void)
{
#pragma omp parallel num_threads(2)
    puts("in a team");
    return 0;
}
