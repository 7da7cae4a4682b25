/** CEL that gives a boolean, with or without its `${{ }}`, or a constant. */
export type Condition = string | boolean;

/** Writes CEL as a workflow's values hold it: `expr("input.name")` is `${{ input.name }}`. */
export function expr(cel: string): string {
  return "${{ " + cel + " }}";
}

/** Returns a value that stands for exactly this text, even if it has `${{` in it. Use it for one from elsewhere. */
export function literal(text: string): string {
  return text.split("${{").join(expr("'${{'"));
}

/** Returns a condition's CEL alone. */
export function celOf(condition: Condition): string {
  const text = String(condition).trim();
  return text.startsWith("${{") && text.endsWith("}}") ? text.slice(3, -2).trim() : text;
}

export function conditionOf(condition: Condition | undefined): string | boolean | undefined {
  return typeof condition === "string" ? expr(celOf(condition)) : condition;
}
