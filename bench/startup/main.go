// Command startup measures how soon `runmesh dev` is ready on an empty folder, and how much memory
// it holds when idle. It reads /proc, so it needs Linux.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"time"
)

const (
	starts = 9
	idle   = 5 * time.Second
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: startup PATH-TO-RUNMESH")
		os.Exit(2)
	}
	var milliseconds, megabytes []float64
	for range starts {
		ready, resident, err := measure(os.Args[1])
		if err != nil {
			fmt.Fprintln(os.Stderr, "startup:", err)
			os.Exit(1)
		}
		milliseconds, megabytes = append(milliseconds, ready.Seconds()*1e3), append(megabytes, resident/1e6)
	}
	report("from exec to a 200 from /readyz", "ms", milliseconds)
	report(fmt.Sprintf("resident after %s idle", idle), "MB", megabytes)
}

func report(what, unit string, samples []float64) {
	slices.Sort(samples)
	fmt.Printf("%s: median %.0f %s, worst %.0f %[3]s, in %[5]d starts\n", what, samples[len(samples)/2], unit, samples[len(samples)-1], len(samples))
}

var (
	addressPattern  = regexp.MustCompile(`http://\S+`)
	residentPattern = regexp.MustCompile(`VmRSS:\s+(\d+) kB`)
)

func measure(runmesh string) (ready time.Duration, residentBytes float64, err error) {
	data, err := os.MkdirTemp("", "runmesh-startup")
	if err != nil {
		return 0, 0, err
	}
	defer os.RemoveAll(data)

	const free = "127.0.0.1:0"
	server := exec.Command(runmesh, "dev", "--data", data, "--http", free, "--grpc", free, "--nats", free, "--log-level", "warn")
	server.Stderr = os.Stderr
	output, err := server.StdoutPipe()
	if err != nil {
		return 0, 0, err
	}
	start := time.Now()
	if err := server.Start(); err != nil {
		return 0, 0, err
	}
	defer func() { err = errors.Join(err, server.Process.Signal(os.Interrupt), server.Wait()) }()

	if err := awaitReady(bufio.NewScanner(output)); err != nil {
		return 0, 0, err
	}
	ready = time.Since(start)

	time.Sleep(idle)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.Process.Pid))
	if err != nil {
		return 0, 0, err
	}
	kibibytes, err := strconv.ParseFloat(string(residentPattern.FindSubmatch(status)[1]), 64)
	return ready, kibibytes * 1024, err
}

func awaitReady(output *bufio.Scanner) error {
	for output.Scan() {
		if address := addressPattern.FindString(output.Text()); address != "" {
			response, err := http.Get(address + "/readyz")
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("/readyz answered %s", response.Status)
			}
			return nil
		}
	}
	return errors.New("the server stopped before it was ready")
}
