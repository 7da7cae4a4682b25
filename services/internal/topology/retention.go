package topology

// HorizonSubject holds the journal's one marker of how far tombstones have been forgotten. It is in
// no partition, so it wakes nobody.
const HorizonSubject = journalPrefix + "horizon"

// RunEventSubjects matches every event of a run in EVENTS.
func RunEventSubjects(tenant, workflow, run string) string {
	return EventSubject(tenant, workflow, run, ">")
}
