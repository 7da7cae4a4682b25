import asyncio

from runmesh.code import workflow


@workflow(name="holding")
async def main(pipe, ctx):
    async def release():
        # By the end of a later command, the first has its guard.
        await ctx.sandbox.run("true")
        await ctx.sandbox.run(": >gate")

    async def hold():
        await ctx.sandbox.run("mkfifo gate")
        holding = ctx.sandbox.run('cat gate; { echo held; sleep 60; echo outlived; } >"$PIPE"', env={"PIPE": pipe})
        await asyncio.gather(holding, release())

    await ctx.step("hold", hold)
