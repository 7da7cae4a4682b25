//go:build !linux

package image

import "golang.org/x/sys/unix"

func syncAll(string) error {
	return unix.Sync()
}
