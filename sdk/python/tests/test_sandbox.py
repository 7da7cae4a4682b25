import io

import pytest

import runmesh


@pytest.fixture
def sandbox(mesh):
    with mesh.create_sandbox(env={"WHO": "you"}, labels={"team": "data"}, lifetime=600) as sandbox:
        yield sandbox


class Breaking(io.BytesIO):
    def read(self, size):
        if self.tell():
            raise OSError("the disk broke")
        return super().read(size)


def test_commands(sandbox):
    exit = sandbox.run("echo $WHO $PWD; wc -c >&2; echo a >/mnt/output/a; exit 3", stdin=bytes(1 << 20), cwd="/tmp")
    assert (exit.code, exit.stdout, exit.stderr, exit.attachments[0].name) == (3, b"you /tmp\n", b"1048576\n", "a")
    pieces = []
    assert sandbox.run("printf streamed", stdin=bytes(4 << 20), on_stdout=pieces.append).stdout == b""
    assert b"".join(pieces) == b"streamed"
    with pytest.raises(runmesh.ProcessError) as ended:
        sandbox.run("sleep 60", timeout=0.1)
    assert (ended.value.error.code, ended.value.exit.code) == ("timeout", -1)
    with pytest.raises(OSError, match="broke"):
        sandbox.run("cat", stdin=Breaking(b"part"))


def test_background_processes(sandbox):
    process = sandbox.start("cat", open_stdin=True)
    process.send("één", close=True)
    assert sandbox.process(process.id).wait().stdout.decode() == "één"
    assert (process.kill(), sandbox.start("sleep 60").kill()) == (False, True)
    assert [process.exit.code for process in sandbox.processes()] == [0, -1]


def test_files_are_written_whole_or_not_at_all(sandbox, tmp_path):
    data = bytes(range(256)) * 4000
    sandbox.write_file("deep/a", data)
    with pytest.raises(OSError, match="broke"):
        sandbox.write_file("deep/a", Breaking(b"part"))
    sandbox.read_file_to("deep/a", tmp_path / "a")
    sandbox.write_file("b", tmp_path / "a")
    assert sandbox.read_file("b") == data
    sandbox.delete_file("deep")
    assert sandbox.list_files() == [runmesh.types.FolderEntry("b", "file", len(data))]


def test_sandboxes_are_listed_extended_and_killed(mesh, sandbox):
    [listed] = mesh.sandboxes(labels={"team": "data"})
    assert listed == sandbox.get()
    assert sandbox.extend(1200).expire_time > listed.expire_time
    assert mesh.kill_sandboxes(labels={"team": "data"}).killed == [sandbox.id]
    with pytest.raises(runmesh.ApiError, match="NOT_FOUND"):
        sandbox.run("true")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory": 1}, "memory"),
        ({"from_snapshot": "absent"}, "absent"),
        ({"allow": ["not a host"]}, "not a host"),
        ({"deny_subnets": ["no range"]}, "no range"),
    ],
)
def test_settings_reach_the_server(mesh, settings, message):
    with pytest.raises(runmesh.ApiError, match=message):
        mesh.create_sandbox(**settings)
