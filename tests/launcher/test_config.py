"""--config and PDT_CONFIG_FILE: groups, subgroups and events, in PDT's XML."""

from pathlib import Path

import pytest

from harness import BUILD, assert_one_line, calltap, collect, counts, read, table

pytestmark = pytest.mark.xdist_group("tracepoints")

EXAMPLE = BUILD / "share/calltap/pdt_configuration.xml"
LOCKS = {"pthread_mutex_lock", "pthread_mutex_unlock"}
REGION, INSTANTS = {"region"}, {"mark", "value"}


def config(groups):
    Path("pdt.xml").write_text('<pdt_configuration>\n<configuration name="host">\n<groupsControl>\n'
                               f"{groups}\n</groupsControl></configuration></pdt_configuration>\n")
    return "pdt.xml"


def mutex(events, group="true", subgroup="true"):
    return (f'<group name="PTHREAD" active="{group}">\n'
            f'<sub_group name="MUTEX" active="{subgroup}">\n{events}</sub_group></group>')


@pytest.mark.parametrize("groups, options, recorded", [
    ("", (), LOCKS | REGION | INSTANTS),
    ('<group name="USER" active="false"/>', (), LOCKS),
    ('<group name="user"><sub_group name=" instant " active="FALSE"/></group>', (), LOCKS | REGION),
    (mutex('<event name="pthread_mutex_unlock" active="false"/>'), ("--exclude", "mark,value"),
     {"pthread_mutex_lock"} | REGION),
    (mutex('<event name="pthread_mutex_lock" active="true"/>', subgroup="false"), (),
     REGION | INSTANTS),
    (mutex("", group="false"), (), REGION | INSTANTS),
    (mutex(""), ("--trace", "user"), REGION | INSTANTS)])
def test_what_is_off_is_not_recorded(build, groups, options, recorded):
    collect("--config", config(groups), *options, build("points.c"), "nested")
    assert set(counts()) == recorded


@pytest.mark.parametrize("off, left", [("IO", "memory"), ("MEMORY", "io")])
def test_a_file_may_turn_on_part_of_the_os_agent(off, left):
    groups = f'<group name="OS"><sub_group name="{off}" active="false"/></group>'
    collect("--config", config(groups), "sort", "pdt.xml")
    assert {row["api"] for row in table("calls")} - {"pthread"} == {left}


def test_the_variable_serves_when_there_is_no_option(build):
    variable = {"PDT_CONFIG_FILE": config('<group name="USER" active="false"/>')}
    collect(build("points.c"), "nested", env=variable)
    assert set(counts()) == LOCKS
    collect("--config", EXAMPLE, build("points.c"), "nested", env=variable)
    assert set(counts()) == LOCKS | REGION | INSTANTS


def test_the_example_however_it_is_saved():
    expected = calltap("env", "-o", "run", "--config", EXAMPLE).stdout
    assert "pthread_cond_wait" in expected and "MPI_Type_commit" in expected
    assert "pthread_mutex_lock" not in expected and "MPI_Send" not in expected
    text = EXAMPLE.read_text().replace("\n", "\r\n")
    for encoding, changed in ("utf-8-sig", text), ("utf-16", text.replace("UTF-8", "UTF-16")):
        Path("saved.xml").write_bytes(changed.encode(encoding))
        assert calltap("env", "-o", "run", "--config", "saved.xml").stdout == expected


@pytest.mark.parametrize("groups, message", [
    ('<group name="PTHRED"/>', "pdt.xml:4: unknown group 'PTHRED' (did you mean PTHREAD?)"),
    ('<group name="MPI">\n<sub_group name="COLECTIVE"/>', ":5: unknown sub_group 'COLECTIVE' (did "
     "you mean COLLECTIVE?)"),
    (mutex('<event name="pthread_mutex_lok"/>'), ":6: unknown event 'pthread_mutex_lok' (did you "
     "mean pthread_mutex_lock?)"),
    (mutex('<event name="sem_wait"/>'),
     ":6: sem_wait is not of the sub_group MUTEX (move it to SEMAPHORE)"),
    ('<group name="MPI" activ="false"/>', ":4: unknown attribute 'activ' (did you mean active?)"),
    ('<group name="MPI" active="maybe"/>', ":4: active is 'maybe' (write true or false)"),
    ('<group active="false"/>', ":4: <group> has no name"),
    ('<group name="MPI"><subgroup name="IO"/></group>', "(did you mean sub_group?)"),
    ('<group name="MPI">false</group>', ":4: stray text 'false'"),
    ('<group name="MPI">', ":5: mismatched tag")])
def test_a_mistake_gets_its_line_and_the_nearest_name(groups, message):
    result = calltap("collect", "-o", "run", "--config", config(groups), "echo", status=125)
    assert_one_line(result, message)
    assert not Path("run").exists()


def test_a_file_that_says_nothing_of_this_host_is_refused():
    Path("spe.xml").write_text('<pdt_configuration><configuration name="SPE"/></pdt_configuration>')
    for path, message in ("spe.xml", 'no <configuration name="host">'), ("none", "cannot read"):
        assert_one_line(read("collect", "--config", path, "echo", status=125), message)
