/* Tasks that call a library, and that run inside a barrier. */
void helper_locks(void);

int main(void)
{
#pragma omp parallel num_threads(2)
    {
        for (int i = 0; i < 5; i++) {
#pragma omp task
            helper_locks();
        }
#pragma omp barrier
#pragma omp critical
        helper_locks();
    }
    return 0;
}
