import pytest

from context_report.sandbox import Command, Limits, SandboxError


def test_lines_go_both_ways(box):
    long = b"x" * 300_000
    with box.converse(box.command("cat")) as server:
        server.send(b"\xff")
        server.send(long + b"\n")
        assert [server.read_line(), server.read_line()] == [b"\xff", long]
        assert server.elapsed_ms > 0
        run = server.finish()
    assert (run.exit_code, run.stopped, run.stdout, run.read_stdin) == (None, None, "", True)


def test_a_server_that_exits(box):
    with box.converse(box.command(r"printf 'a\n\nb'; echo why >&2; exit 4")) as server:
        assert [server.read_line() for _ in range(4)] == [b"a", b"", b"b", None]
        server.send(b"x" * 200_000)
        run = server.finish()
    assert (run.exit_code, run.stopped, run.stderr) == (4, None, "why\n")


def test_unread_lines_stay_in_stdout(box):
    with box.converse(box.command(r"printf 'a\nb\n'; cat")) as server:
        assert server.read_line() == b"a"
        assert server.finish().stdout == "b\n"
        assert server.read_line() is None


def test_a_silent_server(box, sleeper):
    with box.converse(box.command(str(sleeper), timeout=0.2)) as server:
        assert server.read_line() is None
        run = server.finish()
    assert (run.exit_code, run.stopped) == (None, "timeout")
    assert sleeper.count() == 0


def test_a_missing_server(box):
    with box.converse(Command(("no-such-server",), box.root)) as server:
        server.send(b"hello")
        assert server.read_line() is None
        assert server.finish().exit_code == 127


def test_an_endless_line(make_box, isolated):
    box = make_box(isolated=isolated, limits=Limits(output_bytes=1000))
    with box.converse(box.command("cat /dev/zero")) as server:
        assert server.read_line() is None
        assert server.finish().stopped == "output"


def test_leaving_the_block_ends_the_server(box, sleeper):
    with box.converse(box.command(f"setsid {sleeper} & {sleeper}")):
        assert sleeper.reaches(2)
        with pytest.raises(SandboxError, match="still open"):
            box.sh("true")
    assert sleeper.count() == 0
    assert box.sh("true").exit_code == 0
