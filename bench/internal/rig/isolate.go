//go:build linux

// Package rig has what the benchmarks share: a network of their own, servers in processes, and figures.
package rig

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// inside is the name under which the program runs itself in its namespace.
const inside = "bench-isolated"

var errReported = errors.New("the run in the namespace failed, and has said why")

// Main runs a benchmark in a network namespace that has only loopback, so that nothing which is measured
// can reach out or wait on a network. In a process that StartHelper made, it runs that helper instead.
func Main(name string, work func(context.Context) error, helpers Helpers) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if helper := helpers[os.Args[0]]; helper != nil {
		err = helper(ctx, os.Args[1:])
	} else {
		flag.Parse()
		err = isolated(ctx, func() error { return work(ctx) })
	}
	if stop(); err != nil {
		if !errors.Is(err, errReported) {
			fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		}
		os.Exit(1)
	}
}

func isolated(ctx context.Context, work func() error) error {
	if os.Args[0] == inside {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("bring loopback up: %w", err)
		}
		defer deleteSpent()
		return work()
	}
	self := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	self.Args[0] = inside
	self.Stdout, self.Stderr = os.Stdout, os.Stderr
	self.Cancel = func() error { return self.Process.Signal(os.Interrupt) }
	self.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	if err := self.Start(); err != nil {
		return fmt.Errorf("make a network namespace, for which the system must allow user namespaces: %w", err)
	}
	if self.Wait() != nil {
		return errReported
	}
	return nil
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

// ShrinkSocketBuffers caps the buffers of the namespace's sockets. By default they take megabytes
// for a client that has stopped reading, and filling those of every stream would take many minutes.
func ShrinkSocketBuffers() error {
	const sizes = "4096 16384 65536"
	return errors.Join(
		os.WriteFile("/proc/sys/net/ipv4/tcp_rmem", []byte(sizes), 0),
		os.WriteFile("/proc/sys/net/ipv4/tcp_wmem", []byte(sizes), 0),
	)
}
