import assert from "node:assert/strict";
import { test } from "node:test";
import { parseJson, stringifyJson } from "runmesh";

test("only integers outside the safe range become bigints, and they come back exact", () => {
  const text = String.raw`[9007199254740991,9007199254740992,-9223372036854775808,0.12345678901234568,"\\",123456789012345678901234567890,"\"12345678901234567890",{"12345678901234567890":null}]`;
  const value = parseJson(text);
  assert.deepEqual(value, [
    ...[9007199254740991, 9007199254740992n, -9223372036854775808n, 0.12345678901234568, "\\"],
    ...[123456789012345678901234567890n, '"12345678901234567890', { "12345678901234567890": null }],
  ]);
  assert.equal(stringifyJson(value), text);
  assert.deepEqual(
    parseJson("[12345678901234567890.0, 12345678901234567890e0]"),
    [1.2345678901234567e19, 1.2345678901234567e19],
  );
});

test("__proto__ is a key like any other", () => {
  const text = '{"__proto__":{"id":12345678901234567890}}';
  assert.equal(stringifyJson(parseJson(text)), text);
});

test("what is not JSON is refused", () => {
  for (const text of ["", "{12345678901234567890: 1}", "012345678901234567890"]) {
    assert.throws(() => parseJson(text), SyntaxError);
  }
  assert.throws(() => stringifyJson({ price: NaN }), /cannot hold NaN \(at "price"\)/);
  assert.throws(() => stringifyJson([new Map()]), /cannot hold a Map/);
  assert.equal(stringifyJson(undefined), "null");
});
