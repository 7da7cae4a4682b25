package command

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// A memo is a few words that last as long as a sandbox's files. Commands can reach them, and so can
// make one fail or lie, which misleads only their own run.

const longestMemo = 1 << 10

// Remember keeps a memo under a key, if it can.
func Remember(ctx context.Context, sandbox driver.Sandbox, key, memo string) {
	_ = sandbox.WriteFile(ctx, memoPath(key), strings.NewReader(memo))
}

// Recall returns the memo under a key, or "".
func Recall(ctx context.Context, sandbox driver.Sandbox, key string) string {
	file, err := sandbox.ReadFile(ctx, memoPath(key))
	if err != nil {
		return ""
	}
	defer file.Close()
	memo, _ := io.ReadAll(io.LimitReader(file, longestMemo))
	return string(memo)
}

func memoPath(key string) string {
	return fmt.Sprintf("/var/tmp/.runmesh/%x", sha256.Sum256([]byte(key)))
}
