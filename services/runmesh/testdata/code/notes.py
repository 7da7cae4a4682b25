import random

from runmesh.code import workflow


@workflow(name="notes")
async def main(word, ctx):
    async def append(text):
        return (await ctx.sandbox.run("cat >>notes; cat notes", stdin=f"{text} "))["stdout"]

    drawn = await ctx.step("draw", append, random.random())
    echoed = await ctx.invoke("echo", "echo", word)
    await ctx.step("check", ctx.sandbox.run, "false")
    return [drawn, await ctx.step("write", append, echoed)]
