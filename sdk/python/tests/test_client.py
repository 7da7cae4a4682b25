import asyncio
import dataclasses
import datetime
import io
import subprocess
import sys
from pathlib import Path

import grpc
import pydantic
import pytest
from servers import Server, first

import runmesh
from runmesh import steps
from runmesh.secret.v1.secret_pb2 import ListSecretsRequest, PutSecretRequest
from runmesh.secret.v1.secret_pb2_grpc import SecretServiceStub

ECHO = {"output": "${{ input }}"}
NOTHING = steps.set("nothing", None)


def refused(code, match=None):
    return pytest.raises(runmesh.ApiError, match=match, check=lambda error: error.code == grpc.StatusCode[code])


def test_the_wheel_is_whole_and_needs_no_options_of_the_server():
    script = """
import importlib, pathlib, sys, runmesh, runmesh.code
root = pathlib.Path(runmesh.__file__).parent
assert (root / "py.typed").exists() and (root / "run/v1/run_pb2.pyi").exists() and not (root / "private").exists()
for path in root.rglob("*_pb2*.py"):
    importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
assert not [name for name in sys.modules if name.startswith(("buf.", "google.api."))]
import google.api.annotations_pb2
print(len(list(runmesh.Client().runs(workflow="none"))))
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60, check=False)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, "0\n", "")


def test_values_go_in_and_come_out_plain(mesh, define):
    @dataclasses.dataclass
    class Order:
        day: datetime.date

    class Customer(pydantic.BaseModel):
        name: str

    echo = define(NOTHING, **ECHO)
    value = {"z": 2**70, "a": [None, 0.1, "007", "é😀\u2028${{ 1 }}"], "big": "x" * 3_000_000}
    assert list(mesh.start_and_wait(echo, value).items()) == list(value.items())
    assert mesh.start_and_wait(echo, "Hello") == {"message": "Hello"}
    assert mesh.start_and_wait(echo.name) == {}
    assert mesh.start_and_wait(echo, [Order(datetime.date(2026, 1, 2)), Customer(name="A")]) == [
        {"day": "2026-01-02"},
        {"name": "A"},
    ]
    with pytest.raises(TypeError, match="type object has no JSON form"):
        mesh.start(echo, {"bad": object()})
    with pytest.raises(ValueError, match="JSON"):
        mesh.start(echo, {"bad": float("nan")})


def test_a_start_whose_answer_is_lost_makes_one_run(mesh, define, proxy):
    workflow = define(NOTHING)
    with runmesh.Client(proxy.address) as distant:
        proxy.cut_at_reply = workflow.digest.encode()
        run = distant.start(workflow)
    assert proxy.cut_at_reply is None
    assert [listed.id for listed in mesh.runs(workflow=workflow.name)] == [run.id]
    assert len({mesh.start(workflow, idempotency_key="once").id for _ in range(2)}) == 1


def test_runs_are_listed_across_pages_and_filtered(mesh, define):
    workflow = define(steps.metadata("mark", {"odd": "${{ input.n % 2 == 1 }}"}))
    began = datetime.datetime.now() - datetime.timedelta(seconds=1)

    async def start_many():
        async with runmesh.AsyncClient() as client:
            await asyncio.gather(*(client.start_and_wait(workflow, {"n": n}) for n in range(102)))

    asyncio.run(start_many())
    assert len({run.id for run in mesh.runs(workflow=workflow.name, status="completed", since=began)}) == 102
    assert len(list(mesh.runs(workflow=workflow.name, metadata={"odd": True}))) == 51
    assert not list(mesh.runs(workflow=workflow.name, before=began))
    with pytest.raises(ValueError, match="use one of pending, running"):
        mesh.runs(status="done")


def test_a_run_is_held_signalled_forked_and_deleted(mesh, define):
    run = mesh.start(define(steps.wait("order", "paid"), steps.set("copy", "${{ [steps.order] }}")))
    with pytest.raises(TimeoutError, match=run.id):
        run.result(timeout=0.05)
    assert run.pause().status == "paused"
    run.signal("paid", {"cents": 2**62})
    run.resume()
    assert run.result()["copy"] == [{"cents": 2**62}]
    assert run.fork("order", output=None).result()["copy"] == [None]
    run.delete()
    with refused("NOT_FOUND"):
        run.get()


def test_a_run_token_reaches_one_run_with_its_rights(mesh, define):
    workflow = define(steps.wait("order", "paid"))
    run, other = mesh.start(workflow), mesh.start(workflow)
    made = run.create_token(rights=["signal"], ttl=60)
    assert made.expire_time <= datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(seconds=60)
    with runmesh.Client(token=made.token) as browser:
        with refused("NOT_FOUND"):
            browser.run(other.id).get()
        with refused("PERMISSION_DENIED"):
            browser.run(run.id).cancel()
        browser.run(run.id).signal("paid", 7)
    assert run.result() == {"order": 7}
    with pytest.raises(ValueError, match="use one of approve, signal"):
        run.create_token(rights=["delete"])


def test_failures_and_cancellations_raise(mesh, define):
    run = mesh.start(define(steps.approval("ask", "Well?")))
    run.reject(first(run, "approval.requested").payload, comment="No")
    with pytest.raises(runmesh.RunError, match=r"failed in step ask \(rejected\)") as failed:
        run.result()
    assert failed.value.run.error.code == "rejected"
    again = run.retry()
    again.cancel("Enough")
    with pytest.raises(runmesh.RunError, match="was cancelled"):
        again.result()


def test_a_childs_review_is_decided_through_its_parent(mesh, define):
    child = define(steps.set("draft", "${{ review.count }}", review=True))
    run = mesh.start(define(steps.workflow("child", child.name)))
    below = mesh.run(first(run, "tool.started").payload.child_run_id)
    with below.watch(types="approval.requested") as asked:
        next(asked)
        [approval] = run.approvals()
        assert run.approval(approval) == approval
        assert approval in mesh.approvals()
        run.revise(approval, comment="Again")
        next(asked)
        run.approve(next(run.approvals()))
    assert run.result() == {"child": {"draft": 1}}


def test_an_agent_calls_a_function_and_is_steered(mesh, define):
    @runmesh.tool(queue="weather")
    def look_up(city: str, call: runmesh.ToolCall) -> str:
        mesh.run(call.run_id).steer("Be brief", agent=call.step.split("/")[0])
        return f"Rain in {city}"

    agents = {"caller": {"model": "demo/caller", "tools": [look_up]}}
    workflow = define(steps.agent("ask", "caller", "${{ input.message }}"), agents=agents)
    with mesh.worker(look_up):
        assert mesh.start_and_wait(workflow, "Weather?")["ask"]["text"] == "Rain in Oslo; Be brief"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_register_as_people_save_them(mesh, tmp_path, encoding):
    path = tmp_path / "saved.yaml"
    path.write_text("name: saved\nsteps:\n  - {id: a, set: é}\n", encoding=encoding, newline="\r\n")
    assert mesh.start_and_wait(mesh.register(str(path))) == {"a": "é"}
    assert "é" in mesh.workflow("saved").source
    assert "saved" in [workflow.name for workflow in mesh.workflows()]


def test_a_refused_workflow_has_its_problems(mesh):
    with refused("INVALID_ARGUMENT") as error:
        mesh.register("name: bad\nsteps:\n  - {id: a, set: 1, timout: 1s}\n")
    [problem] = error.value.problems
    assert problem.line == 3 and 'did you mean "timeout"' in problem.message


def test_files_go_in_and_come_out(mesh, define, tmp_path):
    data = bytes(range(256)) * 5000
    (tmp_path / "in.bin").write_bytes(data)
    child = define(steps.run("copy", "cp /mnt/files/in.bin /mnt/output/out.bin"))
    run = mesh.start(define(steps.workflow("child", child.name)), attachments=[mesh.upload(str(tmp_path / "in.bin"))])
    [made] = run.files()
    mesh.download_to(made, tmp_path / "out.bin")
    assert (made.name, (tmp_path / "out.bin").read_bytes()) == ("out.bin", data)
    assert mesh.download(mesh.upload(b"", name="empty")) == b""
    with refused("NOT_FOUND"):
        mesh.download_to("nothing", tmp_path / "out.bin")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"in.bin": data, "out.bin": data}


def test_an_upload_says_why_it_failed(mesh):
    with refused("INVALID_ARGUMENT", "name"):
        mesh.upload(bytes(20 << 20), name="a/b")
    with pytest.raises(FileNotFoundError):
        mesh.upload(Path("missing.csv"))
    with pytest.raises(TypeError, match='open it with "rb"'):
        mesh.upload(io.StringIO("text"), name="a.txt")
    with pytest.raises(ValueError, match="pass name="):
        mesh.upload(b"bytes")


def test_raw_stubs_carry_the_token(mesh):
    SecretServiceStub(mesh.channel).PutSecret(PutSecretRequest(name="RAW", value="value"), metadata=[("a", "b")])

    async def names():
        async with runmesh.AsyncClient() as client:
            reply = await SecretServiceStub(client.channel).ListSecrets(ListSecretsRequest())
            return [secret.name for secret in reply.secrets]

    assert "RAW" in asyncio.run(names())


def test_misuse_is_explained(mesh, monkeypatch):
    with runmesh.Client(token="wrong") as stranger, refused("UNAUTHENTICATED"):
        stranger.start("any")
    with pytest.raises(runmesh.RunmeshError, match="closed"):
        stranger.start("any")
    with pytest.raises(TypeError, match="use `async for`"):
        list(runmesh.AsyncClient().runs())
    with pytest.raises(TypeError, match="registered first"):
        mesh.start(runmesh.Workflow("new"))
    monkeypatch.delenv("RUNMESH_TOKEN")
    with pytest.raises(ValueError, match="RUNMESH_TOKEN"):
        runmesh.Client()


def test_tls(server, tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=runmesh"
    command += " -addext subjectAltName=IP:127.0.0.1 -out cert.pem -keyout key.pem"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    with Server(tmp_path, tls={"cert_file": "cert.pem", "key_file": "key.pem"}) as secure:
        for address, fix in (
            (f"https://{secure.address}", "set RUNMESH_CA_FILE"),
            (secure.address, "https://HOST:PORT"),
            (f"https://{server.address}", "leave https:// out"),
        ):
            with runmesh.Client(address) as client, refused("UNAVAILABLE", fix):
                client.workflow("any")
        monkeypatch.setenv("RUNMESH_CA_FILE", str(tmp_path / "key.pem"))
        with pytest.raises(ValueError, match="RUNMESH_CA_FILE"):
            runmesh.Client(f"https://{secure.address}")
        monkeypatch.setenv("RUNMESH_CA_FILE", str(tmp_path / "cert.pem"))
        with runmesh.Client(f"https://{secure.address}") as client:
            assert client.download(client.upload(b"private", name="a")) == b"private"
