import dataclasses
import json
from datetime import timedelta

import pytest

import runmesh
from runmesh import Workflow, expr, literal, steps
from runmesh.secret.v1.secret_pb2 import PutSecretRequest
from runmesh.secret.v1.secret_pb2_grpc import SecretServiceStub
from runmesh.workflow.v1.workflow_pb2 import GetWorkflowSchemaRequest
from runmesh.workflow.v1.workflow_pb2_grpc import WorkflowServiceStub


@dataclasses.dataclass
class Order:
    count: int


@runmesh.tool(queue="shop", on_interrupt="retry", identity=True)
def price(count: int) -> int:
    return count


def one(name):
    return [steps.set(name, 1)]


EVERYTHING = Workflow(
    "everything",
    [
        steps.set(
            "set",
            {"count": 1},
            retry={"attempts": 2, "delay": timedelta(milliseconds=1500)},
            timeout=90,
            continue_on_error=True,
            output_schema=Order,
            review="output.count > 1",
            label="Set",
            group="First",
        ).when(True),
        steps.run("run", "cat", env={"A": 1}, stdin=[], cwd="/", shell="sh", on_interrupt="fail", sandbox="own"),
        steps.tool("tool", price, {"count": 1}).depends_on("set"),
        steps.agent("agent", "writer", "Write", attachments=expr("run.attachments"), conversation="key"),
        steps.agent("messages", "helper", messages=[{"role": "user", "content": "Write"}]),
        steps.code("code", "python", "print()", {}),
        steps.workflow("workflow", "lender", {}, agents={"lent": "writer"}),
        steps.sequence("sequence", one("a")),
        steps.parallel("parallel", one("b"), strategy="race"),
        steps.branch("branch", [("input.count > 1", one("c"))], otherwise=one("d")),
        steps.loop("while", one("e"), while_="pass.index < 2", max=3, delay=timedelta(days=1)),
        steps.loop("until", one("f"), until=True),
        steps.map("map", [1], one("g"), concurrency=2, tolerate=1),
        steps.approval("approval", "Well?", payload=1, approvers=["ada"]),
        steps.wait("wait", "paid", match={"id": 1}),
        steps.sleep("sleep", 0.25),
        steps.emit("emit", "custom.done", 1),
        steps.log("log", "Done", level="warn"),
        steps.metadata("metadata", {"gone": None}),
        steps.fail("fail", "No"),
    ],
    version="1.10",
    description="Has every key.",
    input_schema=Order,
    output_schema={"type": "integer"},
    timeout=timedelta(hours=1),
    retry={"attempts": 3},
    budget={"tokens": 1000},
    concurrency={"key": expr("input.count"), "limit": 2},
    triggers=[{"webhook": {"signature": "github", "secret": "HOOK"}}],
    redact={"keys": ["password"]},
    sandbox={"park_after": timedelta(seconds=5), "network": "deny-all"},
    uses=["lender"],
    roles=["helper"],
    agents={"writer": {"model": "demo/echo", "tools": [price, "count"], "require_approval": [price]}},
    tools={"count": {"run": "wc -c"}},
    mcp={"files": {"command": "serve-files"}},
    on_complete=one("h"),
    on_error=one("i"),
    finally_=one("j"),
    output=1,
)


def test_every_key_can_be_built_and_the_server_accepts_it(mesh, tmp_path):
    SecretServiceStub(mesh.channel).PutSecret(PutSecretRequest(name="HOOK", value="value"))
    mesh.register(Workflow("lender", one("a"), agents={"lent": {"model": "demo/echo"}}))
    EVERYTHING.write(tmp_path / "everything.json")
    assert mesh.register(tmp_path / "everything.json") == mesh.register(EVERYTHING)

    schema = json.loads(WorkflowServiceStub(mesh.channel).GetWorkflowSchema(GetWorkflowSchemaRequest()).schema.text)
    built = EVERYTHING.to_dict()
    assert built.keys() == schema["properties"].keys() - {"$schema"}
    kinds = [kind for name, kind in schema["definitions"].items() if name.endswith("_step")]
    assert {key for step in built["steps"] for key in step} == {key for kind in kinds for key in kind["properties"]}


def test_a_built_workflow_does_what_it_says(mesh, define):
    doubled = steps.map("doubled-items", expr("input.items"), [steps.set("twice", expr("item * 2"))])
    text = "é😀 \x7f\x85\u2028\ufeff\t\\ # no: ${{ input }}"
    workflow = define(
        steps.set("text", literal(text)),
        doubled.depends_on(),
        steps.set("both", doubled.output("[1]")).when("input.yes").unless(expr("input.no")).depends_on(doubled),
        steps.set("skipped", 1).unless("input.no || input.yes").when(True),
        steps.branch("picked", [("input.no", one("a")), (expr("input.yes"), [steps.set("b", 2**63 - 1)])]),
        steps.loop("looped", [steps.sleep("nap", 0)], times=2),
    )
    output = mesh.start_and_wait(workflow, {"items": [1, 2], "yes": True, "no": False})
    assert output.pop("looped")["iterations"] == 2
    assert output == {"text": text, "doubled-items": [2, 4], "both": 4, "skipped": None, "picked": 2**63 - 1}


def test_tools_keep_their_names():
    assert Workflow("a", tools=[price]).to_dict()["tools"] == {"price": price.definition}
    with pytest.raises(ValueError, match="listed as cost"):
        Workflow("a", tools={"cost": price}).to_dict()
    with pytest.raises(ValueError, match="two different tools"):
        Workflow("a", [steps.tool("a", price)], tools={"price": {"run": "true"}}).to_dict()
    with pytest.raises(TypeError, match="is no tool"):
        Workflow("a", tools=[print]).to_dict()
