# Each SDK's own file adds its tests to test-sdks, and its linters to lint-sdks.

.PHONY: test-sdks lint-sdks
