package machine

// salvage is what a retry can keep of a map's item whose failure was tolerated. By then the steps around
// the one that failed have ended, so they start again, and those in them that had succeeded end at once.
type salvage struct {
	// outputs has those of the steps that completed, by path, and retries the child runs of the others, by their calls' ids.
	outputs, retries map[string]string
}

// foldSalvage tells each item around a step, in a map that tolerates failures, how that step has ended.
func foldSalvage(st *step, how outcome) {
	for l := st.list; l.owner != nil; l = l.owner.list {
		if each, ok := l.owner.kind.(*mapStep); ok && each.each.Tolerate > 0 {
			if invoke, ok := st.kind.(*invokeStep); ok && how != completed && invoke.child != "" {
				put(&l.salvage.retries, invoke.callID(), invoke.child)
			} else if how == completed && l != st.list {
				put(&l.salvage.outputs, st.path, st.output.json)
			}
		}
		// Further out, what it did to its files is gone with their copy.
		if l.owner.sandbox != nil {
			return
		}
	}
}

// take adds what another has.
func (s *salvage) take(from salvage) {
	for path, output := range from.outputs {
		put(&s.outputs, path, output)
	}
	for id, child := range from.retries {
		put(&s.retries, id, child)
	}
}
