"""Only the absence of a compiler or a library excuses a test program that does not compile."""

import pytest

from compiling import Builder
from harness import run

BROKEN, WHOLE = "int main(void) { return undeclared; }", "int main(void) { return 0; }"


def outcome(scratch, text, *flags, **options):
    (scratch / "program.c").write_text(text)
    try:
        run(Builder(scratch / "built")(scratch / "program.c", *flags, **options))
    except pytest.skip.Exception:
        return "skipped"
    except AssertionError:
        return "failed"
    return "passed"


@pytest.mark.parametrize("text, flags, options, expected", [
    (WHOLE, ["-lm"], {"optional": "install it"}, "passed"),
    (BROKEN, ["-lm"], {"optional": "install it"}, "failed"),
    (WHOLE, ["-labsent"], {"optional": "install it"}, "skipped"),
    (WHOLE, ["-labsent"], {}, "failed"),
    (WHOLE, [], {"compiler": "absent-cc"}, "skipped")])
def test_what_is_skipped_and_what_fails(scratch, text, flags, options, expected):
    assert outcome(scratch, text, *flags, **options) == expected


def test_a_second_source_that_is_broken_fails_too(scratch):
    (scratch / "part.c").write_text("broken")
    assert outcome(scratch, WHOLE, scratch / "part.c", optional="install it") == "failed"
