from pathlib import Path

from runmesh.code import setup


@setup(name="tools", version="v1")
def main(input, ctx):
    Path("installed.py").write_text('word = "built"')
