import json

from runmesh.code import workflow


@workflow(name="careless")
async def main(how, ctx):
    await ctx.log(["1", "2"])
    await ctx.sandbox.write_file("marked.json", "\ufeff[1]")
    return json.loads(await ctx.sandbox.read_file("marked.json"))
