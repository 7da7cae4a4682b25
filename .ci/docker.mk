# The targets that start daemons of their own, in namespaces of their own. They need root, and from
# Debian: docker.io busybox-static, with runsc podman catatonit for the tests and bubblewrap for the
# benchmark.

DRIVERS := ./services/sandbox-broker/internal/driver

.PHONY: test-docker bench-sandbox

# With this variable, a missing program is a failure.
test-docker bench-sandbox: export RUNMESH_TEST_DOCKER := required

# Two cases of the suite look for a sandbox's processes among the host's, where gVisor shows none.
test-docker:
	go test $(DRIVERS)/docker -count 1 -timeout 20m -skip 'TestConformance/runsc/^(stopping_ends|processes_die)' $(TESTFLAGS)

bench-sandbox:
	CI=true CGO_ENABLED=0 go test $(DRIVERS)/benchmark -run '^$$' -bench . -benchtime 1x -timeout 20m -v $(BENCHFLAGS)
