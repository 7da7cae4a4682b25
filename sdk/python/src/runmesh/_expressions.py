"""Writes the expressions of a workflow file."""

Condition = bool | str
"""A truth, or CEL with or without its `${{ }}`."""


def expr(cel: str) -> str:
    """Returns CEL as a workflow's value, like `${{ input.price * 2 }}`, whose braces an f-string would halve."""
    return f"${{{{ {bare(cel)} }}}}"


def literal(text: str) -> str:
    """Returns a value that stands for exactly this text, even if it has `${{` in it."""
    return text.replace("${{", "${{ '${{' }}")


def bare(condition: Condition) -> str:
    if isinstance(condition, bool):
        return str(condition).lower()
    text = condition.strip()
    return text[3:-2].strip() if text.startswith("${{") and text.endswith("}}") else text


def condition(given: Condition | None) -> Condition | None:
    return expr(given) if isinstance(given, str) else given
