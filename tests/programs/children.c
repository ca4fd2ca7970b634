/* children WAY [scrubbed]: starts itself again in that way. The child takes 7 locks. */
#include "check.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static char *self, *child_arguments[3];

static void replace(const char *way)
{
    if (strcmp(way, "execv") == 0)
        execv(self, child_arguments);
    else if (strcmp(way, "execvp") == 0)
        execvp(self, child_arguments);
    else if (strcmp(way, "execvpe") == 0)
        execvpe(self, child_arguments, environ);
    else if (strcmp(way, "execl") == 0)
        execl(self, self, "child", NULL);
    else if (strcmp(way, "execlp") == 0)
        execlp(self, self, "child", NULL);
    else if (strcmp(way, "execle") == 0)
        execle(self, self, "child", NULL, environ);
    else if (strcmp(way, "fexecve") == 0)
        fexecve(open(self, O_RDONLY), child_arguments, environ ? environ : (char *[]){NULL});
    else if (strcmp(way, "execveat") == 0)
        execveat(open(self, O_RDONLY), "", child_arguments, environ, AT_EMPTY_PATH);
    else
        execve(self, child_arguments, environ);
    _exit(98);
}

static int wait_for(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static int through_shell(const char *way)
{
    char command[4096], line[64];
    snprintf(command, sizeof command, "echo \"it's $0\"; '%s' child", self);
    if (strcmp(way, "system") == 0)
        return system(command);
    FILE *pipe = popen(command, "r");
    while (fgets(line, sizeof line, pipe))
        fputs(line, stdout);
    return pclose(pipe);
}

static int run_child(const char *way)
{
    pid_t child = 0;
    if (strcmp(way, "system") == 0 || strcmp(way, "popen") == 0)
        return through_shell(way);
    if (strncmp(way, "posix_spawn", strlen("posix_spawn")) == 0) {
        CHECK((strcmp(way, "posix_spawn") ? posix_spawnp : posix_spawn)(
                  &child, self, NULL, NULL, child_arguments, environ) == 0);
    } else if (strcmp(way, "vfork") == 0) {
        child = vfork();
        if (child == 0) {
            execve(self, child_arguments, environ);
            _exit(98);
        }
    } else if (strcmp(way, "fork") == 0 || strcmp(way, "_Fork") == 0 || strcmp(way, "clone") == 0) {
        child = *way == 'f'   ? fork()
                : *way == '_' ? _Fork()
                              : (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
        if (child == 0) {
            lock_and_say(7);
            _exit(5);
        }
    } else if ((child = fork()) == 0) {
        replace(way);
    }
    return wait_for(child);
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    if (strcmp(argv[1], "child") == 0) {
        lock_and_say(7);
        return 5;
    }
    child_arguments[0] = self = argv[0];
    child_arguments[1] = "child";
    if (argc > 2)
        clearenv();
    lock_and_say(3);
    CHECK(execl("/no/such/program", "program", NULL) == -1 && errno == ENOENT);
    CHECK(execl("/etc/passwd", "passwd", NULL) == -1 && errno == EACCES);
    printf("status %d\n", run_child(argv[1]));
    lock_and_say(2);
    return 0;
}
