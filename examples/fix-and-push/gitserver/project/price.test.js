const assert = require("node:assert");
const { test } = require("node:test");
const { discounted } = require("./price.js");

test("a quarter off 20.00 is 15.00", () => {
  assert.strictEqual(discounted(2000, 25), 1500);
});
