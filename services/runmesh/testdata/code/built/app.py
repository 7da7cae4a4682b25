from installed import word
from runmesh.code import workflow


@workflow(name="app", sandbox={"from": "tools@v1"})
async def main(input, ctx):
    return word
