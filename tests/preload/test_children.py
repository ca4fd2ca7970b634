"""Following a program into its children."""

import shutil

import pytest

from harness import (CALLTAP, LIBRARIES, PYTHON, assert_calls, assert_unharmed, calltap, collect,
                     counts, need, needs_root, query, run, running, summary, table, until)

WAYS = ["fork", "_Fork", "clone", "vfork", "execve", "execv", "execvp", "execvpe", "execl",
        "execlp", "execle", "fexecve", "execveat", "posix_spawn", "posix_spawnp", "system", "popen"]


@pytest.mark.parametrize("environment", [(), ("scrubbed",)], ids=["kept", "scrubbed"])
@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_start_a_child(build, way, environment):
    assert_unharmed(build("children.c"), way, *environment)
    assert query("SELECT count, status FROM calls JOIN processes USING (process)"
                 " WHERE function = 'pthread_mutex_lock'") == [(5, "exit 0"), (7, "exit 5")]


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_shell_scripts(work, shell, scratch):
    script = scratch / "run.sh"
    script.write_text(f"""#!{need(shell)}
        exec 3>out 9>&1
        {work} locks 1 | cat
        ({work} locks 20) & wait
        echo "$(env -i {work} locks 300)"
        unset LD_PRELOAD CALLTAP_OUTPUT
        {work} locks 4000
        ls /proc/self/fd
        exit 3
        """)
    script.chmod(0o755)
    output = assert_unharmed("./run.sh")
    assert counts()["pthread_mutex_lock"] >= 4321 and "4000" in output
    assert query("SELECT sum(count) FROM calls JOIN processes USING (process) WHERE"
                 " program = 'work' AND function = 'pthread_mutex_lock'") == [(4321,)]
    first, *others = table("processes")
    assert (first["program"], first["status"]) == ("run.sh", "exit 3")
    assert {row["status"] for row in others} == {"exec", "exit 0"}


def test_python_subprocess_and_multiprocessing(work, scratch):
    (scratch / "parent.py").write_text(f"""
import multiprocessing, subprocess
def child(count):
    return subprocess.run(['{work}', 'locks', str(count)], env={{}}, capture_output=True).stdout
if __name__ == '__main__':
    for method in 'fork', 'spawn', 'forkserver':
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(pool.map(child, [1, 10, 100]))
""")
    assert_unharmed(PYTHON, "parent.py")
    assert query("SELECT count(*), sum(count) FROM calls JOIN processes USING (process) WHERE"
                 " program = 'work' AND function = 'pthread_mutex_lock'") == [(9, 333)]


def test_java_with_a_cleared_environment(work, scratch):
    (scratch / "Parent.java").write_text("""
        public class Parent {
            public static void main(String[] words) throws Exception {
                ProcessBuilder builder = new ProcessBuilder(words).inheritIO();
                builder.environment().clear();
                System.exit(builder.start().waitFor() + 3);
            }
        }""")
    need("javac")
    assert_unharmed("java", "Parent.java", work, "locks", 42)
    assert query("SELECT count FROM calls JOIN processes USING (process) WHERE"
                 " program = 'work' AND function = 'pthread_mutex_lock'") == [(42,)]


def test_a_child_that_outlives_its_parent_is_waited_for(work):
    with running(CALLTAP, "collect", "-o", "run", "sh", "-c",
                 f"exec 3<&0; (read go <&3; exec {work} locks 6) & exit 4") as launcher:
        assert "waiting for sh (pid " in launcher.stderr.readline()
        assert_calls(launcher.communicate("\n")[0])
        assert launcher.returncode == 4


def test_no_wait_leaves_it_running(scratch):
    collect("--no-wait", "sh", "-c", "mkfifo gate; cat gate >/dev/null 2>&1 &")
    try:
        until(lambda: ("cat", "running") in query("SELECT program, status FROM processes"))
    finally:
        (scratch / "gate").write_text("")


def test_a_killed_child_has_its_signal():
    collect("sh", "-c", "sh -c 'kill -TERM $$'; exit 0")
    assert [row["status"] for row in table("processes")] == ["exit 0", "signal 15"]


def test_exec_keeps_the_pid_and_starts_new_files(work, scratch):
    collect(work, "burns", work, "locks", 9)
    first, _, second = table("processes")
    assert (first["pid"], first["status"], second["status"]) == (second["pid"], "exec", "exit 0")
    assert len(list(scratch.glob(f"run/*-{first['pid']}-*.trace"))) == 2


@needs_root
def test_pids_repeat_across_namespaces(work):
    if run("unshare", "--pid", "--fork", "true", status=None).returncode:
        pytest.skip("pid namespaces are not allowed here")
    collect("sh", "-c", f"for n in 3 40; do unshare --pid --fork {work} locks $n; done")
    assert query("SELECT pid, count FROM calls WHERE function = 'pthread_mutex_lock'") == [
        (1, 3), (1, 40)]


@pytest.mark.parametrize("through", [(), ("env",)], ids=["launched", "child"])
def test_a_static_program_is_named_and_its_children_followed(build, work, through):
    static = build("work.c", "-static", optional="there is no static libc")
    assert_calls(assert_unharmed(*through, static, "burns", work, "locks", 8))
    row, = [row for row in table("processes") if row["note"]]
    assert "static" in row["note"] and row["lost"] is None and row["status"] == "exec"
    assert "static program" in summary()


@pytest.mark.parametrize("through", [(), ("env",)], ids=["launched", "child"])
def test_a_32_bit_program_is_quiet_and_its_children_followed(build, work, through):
    foreign = build("foreign.c", "-m32", "-nostdlib", "-pie", "-fPIE", optional="gcc has no -m32")
    try:
        run(foreign, "/bin/true")
    except OSError:
        pytest.skip("this machine cannot run 32-bit programs")
    assert_calls(assert_unharmed(*through, foreign, work, "locks", 8))
    assert query("SELECT program FROM processes WHERE note LIKE '%32-bit%'") == [("foreign",)]


@needs_root
def test_a_setuid_program_runs_unchanged(work, public):
    program = shutil.copy(work, public)
    shutil.chown(program, 65534)
    run("chmod", "4755", program)
    assert_unharmed("env", program, "locks", 3)
    assert query("SELECT status FROM processes WHERE note LIKE '%setuid%'") == [("exit 0",)]


@pytest.mark.parametrize("libraries", ["libcalltap.so", "libcalltap-pthread.so",
                                       "libcalltap-mpi.so:libcalltap-pthread.so",
                                       "libcalltap.so:libcalltap-pthread.so"])
def test_variables_alone(work, libraries):
    preload = ":".join(str(LIBRARIES / name) for name in libraries.split(":"))
    for _ in range(2):
        run("sh", "-c", f"cd /; env -i {work} locks 5",
            env={"LD_PRELOAD": preload, "CALLTAP_OUTPUT": "run"})
    assert counts()["pthread_mutex_lock"] == 10
    assert [row["status"] for row in table("processes")] == ["exit 0", "exec", "exit 0"] * 2


def test_variables_alone_need_no_output_and_note_bad_values(work):
    run(work, "locks", 5, env={"LD_PRELOAD": LIBRARIES / "libcalltap.so",
                               "CALLTAP_MAX_SIZE": "lots"})
    assert "CALLTAP_MAX_SIZE has a bad value" in calltap("report").stdout


def test_env_prints_lines_for_eval(work):
    output = run("sh", "-c", f"""eval "$({CALLTAP} env -o "it's a run" --exclude '*unlock')"
                 cd /; {work} locks 5; cd - >/dev/null; exec {CALLTAP} report -t calls""").stdout
    assert "pthread_mutex_lock" in output
    assert counts(source="it's a run") == {"pthread_mutex_lock": 5}


def test_a_second_calltap_inside_keeps_its_own_run(work):
    collect("sh", "-c", f"{CALLTAP} collect -o inner {work} locks 5; {work} locks 70")
    assert counts(source="inner")["pthread_mutex_lock"] == 5
    assert counts()["pthread_mutex_lock"] == 70
