# The targets that run three NATS servers and two of each service. All but cluster need Linux, user
# namespaces, and iproute2 and util-linux.

NATS_SERVER := $(TOOLS)/cluster/nats-server
CHAOS       := $(TOOLS)/cluster/chaos
CLUSTER     ?= $(TOOLS)/cluster/data
SEED        ?= 1
CHAOS_RUN    = $(CHAOS) -nats-server $(NATS_SERVER) -seed $(SEED)
SHORT       := -runs 300 -faults 12 -pace 2s

.PHONY: cluster cluster-programs chaos chaos-short chaos-unfenced bench-takeover test-power

cluster-programs: build
	CGO_ENABLED=0 go build -o $(TOOLS)/cluster/ github.com/nats-io/nats-server/v2 $(MAIN)/internal/cluster/local $(MAIN)/internal/chaos

cluster: cluster-programs
	@$(TOOLS)/cluster/local -nats-server $(NATS_SERVER) -data '$(CLUSTER)' -config '$(CONFIG)'

chaos: cluster-programs
	@$(CHAOS_RUN) $(CHAOSFLAGS)

chaos-short: cluster-programs
	@$(CHAOS_RUN) $(SHORT)

# Passes only if the check finds something wrong with a build whose journal has no fence.
chaos-unfenced: cluster-programs
	$(GO_BUILD) -tags unfenced -o $(TOOLS)/cluster/unfenced $(MAIN)
	$(CHAOS_RUN) $(SHORT) -runmesh $(TOOLS)/cluster/unfenced | tee $(TOOLS)/cluster/unfenced.log
	tail -n 1 $(TOOLS)/cluster/unfenced.log | grep -Eq 'faults,.* [1-9][0-9]* (lost|repeated|gaps)'

bench-takeover: cluster-programs
	@$(CHAOS_RUN) -takeovers 9

# Needs root, a loop device and e2fsprogs.
test-power:
	go test $(MAIN) -run '^TestAPowerCut' -count 1 -v -power-cuts 5 $(TESTFLAGS)
