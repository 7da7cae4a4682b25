# The target that needs user namespaces, and curl, git, python3, pip3, node and npm in /usr, which is
# all that a sandbox sees of the host.

.PHONY: test-egress

# These variables turn a skip, for a missing sandbox or a missing client, into a failure.
test-egress:
	CI=true EGRESS_CLIENTS=required go test ./services/sandbox-broker -run '^TestEgress' -count 1 $(TESTFLAGS)
