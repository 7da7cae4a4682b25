import asyncio
import random
from datetime import timedelta

from runmesh.code import CommandError, StepError, workflow


async def code_of(step):
    try:
        await step
    except StepError as error:
        return f"{error.kind} {error.code} {error.step}"


@workflow(
    name="tour",
    input_schema={"type": "object", "required": ["big"]},
    sandbox={"park_after": "100ms", "placeholders": {"TOKEN": "stand-in"}},
    agents={"writer": {"model": "script/m", "system": "Of ${{ input.big }}."}},
    tools={"shout": {"run": "tr a-z A-Z"}},
)
async def main(input, ctx):
    with open("starts", "a") as starts:
        starts.write("+")
    print('{"return": "printed"}')

    def begin(more):
        ctx.log("again")
        return {"big": input["big"] + more, "random": random.random(), "changed": (1, 2)}

    first = await ctx.step("first", begin, 2)
    ctx.log(f"first {first['big']} {first['random']} {type(first['changed'])}", "debug")
    await ctx.log("again")

    keys = set()

    async def stumble():
        keys.add(ctx.attempt.idempotency_key)
        if ctx.attempt.number < 3:
            raise ValueError("not yet")
        return [ctx.attempt.number, len(keys)]

    async def use_sandbox():
        await ctx.sandbox.run(["flock", "held", "true"])
        await ctx.sandbox.write_file("in/é.txt", "text")
        await ctx.sandbox.run('cat é.txt - >out; echo " $WORD $TOKEN" >>out; sleep 600 &', cwd="in", env={"WORD": "env"}, stdin=" stdin")
        try:
            await ctx.sandbox.run("echo no >&2; exit 3")
        except CommandError as error:
            killed = await ctx.sandbox.run("kill -9 $$", check=False)
            return [await ctx.sandbox.read_file("in/out"), error.result, killed["exit_code"]]

    flaky = await ctx.step("flaky", stumble, retry={"attempts": 3, "delay": 0})
    slow = await code_of(ctx.step("slow", lambda: ctx.sandbox.run("flock held sleep 600"), timeout=0.2))
    files = await ctx.step("files / commands", use_sandbox)

    said, answered, shouted, child, _ = await asyncio.gather(
        ctx.agent("say", "writer", "${{ text }}", conversation="one", attachments=ctx.run.attachments),
        ctx.agent("answer", "writer", [{"role": "user", "content": "Hello"}], sandbox="own"),
        ctx.tool("shout", "shout", "quiet"),
        ctx.invoke("child", "echo", {"big": first["big"]}, agents={"helper": "writer"}),
        ctx.sleep("nap", timedelta(milliseconds=1)),
    )
    never = await code_of(ctx.wait_for_event("never", "never", timeout="1ms"))
    refused = await code_of(ctx.approval("refuse", "Stop?"))
    signed = await ctx.approval("sign", "Go?", payload=first["big"])
    event = await ctx.wait_for_event("paid", "payment", match={"order": 7})

    restarted = len(await ctx.sandbox.read_bytes("starts")) > 1
    ctx.log("again")
    ctx.set_metadata({"big": first["big"]})
    ctx.emit("toured", {"tenant": ctx.run.tenant})
    return dict(
        flaky=flaky, slow=slow, files=files, said=said["text"], answered=answered["text"], shouted=shouted, child=child,
        never=never, refused=refused, comment=signed["comment"], event=event, restarted=restarted,
    )
