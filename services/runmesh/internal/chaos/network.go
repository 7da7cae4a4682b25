package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/runmesh/runmesh/services/runmesh/internal/cluster"
)

// bridgeHost is this program's address, on a bridge that leads to the nodes and nowhere else.
const bridgeHost = "10.77.0.1"

func execute(ctx context.Context, input string, args ...string) error {
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Stdin = strings.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(args, " "), err, output)
	}
	return nil
}

// ip runs commands of ip(8), in the node with an address or else here.
func ip(ctx context.Context, host string, commands ...string) error {
	args := []string{"ip", "-batch", "-"}
	if host != "" {
		args = append(enter(host), args...)
	}
	return execute(ctx, strings.Join(commands, "\n"), args...)
}

func enter(host string) []string {
	return []string{"nsenter", "--net=/run/netns/" + host}
}

func makeBridge(ctx context.Context) error {
	// The namespaces' names go in a /run that only this mount namespace has.
	if err := execute(ctx, "", "mount", "-t", "tmpfs", "chaos", "/run"); err != nil {
		return err
	}
	return ip(ctx, "", "link set lo up", "link add mesh type bridge", "address add "+bridgeHost+"/24 dev mesh", "link set mesh up")
}

// makeNode gives the nth process a network namespace on the bridge.
func makeNode(ctx context.Context, n int) (host string, prefix []string, err error) {
	host = fmt.Sprintf("10.77.0.%d", 10+n)
	link := fmt.Sprint("node", n)
	if err := ip(ctx, "", "netns add "+host, "link add "+link+" type veth peer name eth0 netns "+host, "link set "+link+" master mesh up"); err != nil {
		return "", nil, err
	}
	return host, enter(host), ip(ctx, host, "link set lo up", "address add "+host+"/24 dev eth0", "link set eth0 up")
}

// sever has what some processes send to another vanish without a word, and what that one sends to them.
// The verb "add" makes the cut, and "delete" mends it. Cuts may overlap, so each has a number.
func sever(ctx context.Context, verb string, number int, p *cluster.Process, others []*cluster.Process) error {
	// A route through a gateway that does not exist loses packets silently, where a black hole would tell the sender.
	route := func(to *cluster.Process) []string {
		return []string{
			"neighbour replace 10.77.0.254 lladdr 02:00:00:00:00:fe dev eth0 nud permanent",
			fmt.Sprintf("route %s %s/32 via 10.77.0.254 metric %d", verb, to.Host, number),
		}
	}
	var own []string
	for _, other := range others {
		own = append(own, route(other)...)
		if err := ip(ctx, other.Host, route(p)...); err != nil {
			return err
		}
	}
	return ip(ctx, p.Host, own...)
}
