package topology

import (
	"hash/fnv"
	"regexp"
	"strconv"
	"strings"
)

// Partitions is how many parts the journal has, each with one owner at a time. It is part of the
// storage format, because a run's subject names its partition.
const Partitions = 16

const (
	journalPrefix = "runmesh.journal."
	timersPrefix  = "runmesh.timers."
	slotsPrefix   = "runmesh.slots."
	eventsPrefix  = "runmesh.events.v1."
)

var namePattern = regexp.MustCompile(`^[a-z0-9_-]{1,128}$`)

// ValidName reports whether a tenant's or workflow's name, or an id, can be one token of a subject
// or a key. Nothing from a request may go into either before it has passed.
func ValidName(name string) bool {
	return namePattern.MatchString(name)
}

// Partition returns the partition that holds a run.
func Partition(run string) int {
	hash := fnv.New32a()
	_, _ = hash.Write([]byte(run))
	return int(hash.Sum32() % Partitions)
}

// JournalSubject holds a run's commits.
func JournalSubject(tenant, run string) string {
	return journalPrefix + strconv.Itoa(Partition(run)) + "." + tenant + "." + run
}

// PartitionSubjects matches the commits of every run in a partition.
func PartitionSubjects(partition int) string {
	return journalPrefix + strconv.Itoa(partition) + ".>"
}

// SchedulersSubject is where each scheduler says that it is there, outside every stream.
const SchedulersSubject = "runmesh.schedulers"

// DueTimerSubjects matches every timer that has fired.
const DueTimerSubjects = timersPrefix + "due.>"

// TimerSubjects returns the subject that holds a run's one timer, and the one on which it fires.
func TimerSubjects(tenant, run string) (armed, due string) {
	return timersPrefix + "armed." + tenant + "." + run, timersPrefix + "due." + tenant + "." + run
}

// SlotSubject holds a run's place in the queue of a concurrency key, given that key's digest.
func SlotSubject(tenant, key, run string) string {
	return slotsPrefix + key + "." + tenant + "." + run
}

// RunOf returns the run that a subject of JOURNAL, TIMERS or SLOTS, or an OriginSubject, is about.
func RunOf(subject string) (tenant, run string) {
	tokens := strings.Split(subject, ".")
	return tokens[len(tokens)-2], tokens[len(tokens)-1]
}

// EventSubject is where subscribers get an event.
func EventSubject(tenant, workflow, run, eventType string) string {
	return eventsPrefix + tenant + "." + workflow + "." + run + "." + eventType
}

// DeltaSubject carries a run's live deltas, outside every stream.
func DeltaSubject(tenant, run string) string {
	return "runmesh.deltas." + tenant + "." + run + ".live"
}

// DeltaReplaySubject is where a late watcher asks for a run's deltas so far.
func DeltaReplaySubject(tenant, run string) string {
	return "runmesh.deltas." + tenant + "." + run + ".replay"
}
