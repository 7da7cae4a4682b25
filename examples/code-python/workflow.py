"""Counts the words of each attached file in parallel. From this folder:

    runmesh run workflow.py --attach ../../README.md --attach ../../LICENSE --input '{"top": 3}'

The sandbox needs python3, and nothing has to be installed here.
"""

import asyncio
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from runmesh.code import Context, StepError, workflow


def count_words(name: str) -> dict[str, int]:
    text = Path(os.environ["RUNMESH_FILES"], name).read_text(encoding="utf-8")
    return Counter(re.findall(r"\w{4,}", text.lower()))


@workflow(
    name="common-words",
    input_schema={"type": "object", "properties": {"top": {"type": "integer", "minimum": 1}}},
)
async def main(input: dict[str, int], ctx: Context) -> dict[str, Any]:
    async def counted(name: str) -> Counter[str]:
        try:
            # After a crash the program runs again, and a file that was counted is not read twice.
            return Counter(await ctx.step(f"count {name}", count_words, name, timeout="1m"))
        except StepError as error:
            ctx.log(f"{name} is left out: {error.message.splitlines()[0]}", "warn")
            return Counter()

    counts = await asyncio.gather(*(counted(file["name"]) for file in ctx.run.attachments))
    total = sum(counts, Counter[str]())
    return {"words": total.total(), "common": dict(total.most_common(input.get("top", 10)))}
