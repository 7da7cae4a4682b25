export function explode(): never {
  throw new RangeError("boom");
}
