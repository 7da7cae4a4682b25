import asyncio
import json
import os
from urllib.request import Request, urlopen

from runmesh.code import StepError, workflow


def visit(name):
    """The test's model server counts the calls, and holds some back."""
    body = json.dumps({"model": "script/m", "messages": [{"role": "user", "content": name}]}).encode()
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    with urlopen(Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)) as reply:
        return json.load(reply)["choices"][0]["message"]["content"]


@workflow(name="wide-py", sandbox={"models": ["script/m"]})
async def main(input, ctx):
    options = {"on_interrupt": "fail"} if input.get("once") else {}
    try:
        return await asyncio.gather(*(ctx.step(name, visit, name, **options) for name in input["names"]))
    except StepError as error:
        ctx.log(f"caught {error.kind} {error.code} {error.subsystem}")
        raise
