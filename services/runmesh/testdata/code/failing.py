import os

from parts.fuse import explode
from runmesh.code import workflow

if os.environ.get("EARLY"): explode()

@workflow(name="failing", tools={"bad": {"run": "exit 4"}})
async def main(how, ctx):
    ctx.log("last words")
    if how == "own": explode()
    if how == "task": await ctx.step("task", explode)
    if how == "tool": await ctx.tool("call", "bad")
    if how == "twice": [await ctx.step("same", int) for _ in (1, 2)]
    if how == "nested": await ctx.step("outer", lambda: ctx.sleep("inner", 1))
    if how == "unknown": await ctx.agent("ask", "nobody", "Go.")
    if how == "note": ctx.emit("no spaces")
    if how == "value": await ctx.step("value", set)
    if how == "exit": await ctx.log("flushed"); os._exit(0)
