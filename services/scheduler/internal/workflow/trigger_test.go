package workflow_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/runmesh/runmesh/services/scheduler/internal/workflow"
)

func withTriggers(triggers string) (*workflow.Workflow, error) {
	return workflow.Parse("triggers: ["+triggers+"]\nname: w\ninput_schema: {type: object}\nsteps: [{id: a, set: 1}]", limits, nil)
}

func cronIn(t *testing.T, expression, zone string) *workflow.Cron {
	definition, err := withTriggers(fmt.Sprintf("{cron: %q, timezone: %s}", expression, zone))
	require.NoError(t, err)
	return definition.Triggers[0].Cron
}

func TestEachMistakeInATriggerIsNamedWithItsPlace(t *testing.T) {
	const hook = "webhook: {signature: github, secret: S}"
	for triggers, want := range map[string]string{
		`{}`:                                 `1:12: a trigger needs cron or webhook`,
		`{cron: "@daily", ` + hook + `}`:     `1:12: a trigger has either cron or webhook`,
		`{cron: }`:                           `write MINUTE HOUR DAY MONTH WEEKDAY`,
		`{cron: "* * * *"}`:                  `1:19: the cron "* * * *" cannot be used`,
		`{cron: "60 * * * *"}`:               `1:19: the cron "60 * * * *" cannot be used`,
		`{cron: "0 0 30 2 *"}`:               `that day never comes`,
		`{cron: "@every 5m"}`:                `it names no times of day`,
		`{cron: "CRON_TZ=UTC 0 0 * * *"}`:    `give the time zone in the key timezone`,
		`{cron: "@daily", timezone: Berlin}`: `1:39: unknown timezone "Berlin"; use an IANA name`,
		`{cron: "@daily", timezone: Local}`:  `unknown timezone "Local"`,
		`{cron: "@daily", overlap: skp}`:     `1:38: unknown overlap "skp"; did you mean "skip"?`,
		`{cron: "@daily", if: true}`:         `1:29: only a webhook takes "if"`,
		`{cron: "@daily", input: [1]}`:       `1:36: the trigger's input does not fit the input_schema`,

		`{cron: "@daily", input: {a: "${{ 1 }}"}}`:           `1:36: a trigger's input cannot hold an expression`,
		`{cron: "@daily"}, {cron: "@daily", overlap: allow}`: `1:30: an earlier trigger has the same`,
		`{webhook: {secret: S}}`:                             `signature`,
		`{webhook: {signature: gitub, secret: S}}`:           `did you mean "github"?`,
		`{webhook: {signature: github, secret: $S}}`:         `1:50: the webhook needs the name of a stored secret`,
		`{` + hook + `, overlap: skip}`:                      `only a cron trigger takes "overlap"`,
		`{` + hook + `, if: "${{ steps.a }}"}`:               `unknown name "steps"`,
		strings.Repeat("{"+hook+"},", 33):                    `at most 32 triggers`,
	} {
		_, err := withTriggers(triggers)
		if assert.ErrorContains(t, err, want, triggers) {
			assert.NotContains(t, err.Error(), "\n", triggers)
		}
	}
}

func TestOccurrences(t *testing.T) {
	const layout = "2006-01-02 15:04:05"
	for name, c := range map[string]struct {
		cron, zone string
		// Each is the next after the one before, in UTC.
		times []string
	}{
		"a skipped time comes at the jump": {"30 2 * * *", "Europe/Berlin", []string{"2027-03-27 01:30:00", "2027-03-28 01:00:00", "2027-03-29 00:30:00"}},
		"a repeated time comes once":       {"30 2 * * *", "Europe/Berlin", []string{"2027-10-30 00:30:00", "2027-10-31 00:30:00", "2027-11-01 01:30:00"}},
		"from within the repeat":           {"30 2 * * *", "Europe/Berlin", []string{"2027-10-31 01:10:00", "2027-11-01 01:30:00"}},
		"skipped times come together":      {"*/30 * * * *", "America/New_York", []string{"2027-03-14 06:30:00", "2027-03-14 07:00:00", "2027-03-14 07:30:00"}},
		"a repeated hour comes once":       {"*/30 * * * *", "America/New_York", []string{"2027-11-07 05:00:00", "2027-11-07 05:30:00", "2027-11-07 07:00:00"}},
		"a skipped midnight":               {"@daily", "America/Havana", []string{"2027-03-13 05:00:00", "2027-03-14 05:00:00", "2027-03-15 04:00:00"}},
		"a skipped day":                    {"0 12 * * *", "Pacific/Apia", []string{"2011-12-29 22:00:00", "2011-12-30 10:00:00", "2011-12-30 22:00:00"}},
		"a day or a weekday":               {"0 0 13 * fri", "UTC", []string{"2027-01-08 00:00:00", "2027-01-13 00:00:00", "2027-01-15 00:00:00"}},
		"a month's last day":               {"0 0 L * *", "UTC", []string{"2028-01-31 00:00:00", "2028-02-29 00:00:00"}},
		"a stepped day and a weekday":      {"0 0 */28 2 sun", "UTC", []string{"2088-02-29 00:00:00", "2093-02-01 00:00:00"}},
		"a century with no leap day":       {"0 0 29 2 *", "UTC", []string{"2096-02-29 00:00:00", "2104-02-29 00:00:00"}},
		"seconds":                          {"*/20 * * * * *", "Asia/Kolkata", []string{"2027-01-01 00:00:41", "2027-01-01 00:01:00"}},
	} {
		cron := cronIn(t, c.cron, c.zone)
		for i, want := range c.times[1:] {
			after, err := time.Parse(layout, c.times[i])
			require.NoError(t, err)
			assert.Equal(t, want, cron.Next(after).UTC().Format(layout), name)
		}
	}
}

func TestOccurrencesAgreeWithWatchingTheClockWhenItChanges(t *testing.T) {
	for _, zone := range []string{"Europe/Dublin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Chatham", "Antarctica/Troll"} {
		location, err := time.LoadLocation(zone)
		require.NoError(t, err)
		// The second year is past the changes that zone files list, where a rule takes over.
		for _, year := range []int{2024, 2040} {
			change := time.Date(year, 2, 1, 0, 0, 0, 0, location)
			for range 2 {
				_, change = change.ZoneBounds()
				watchClock(t, cronIn(t, "20,50 * * * *", zone), change.Add(-30*time.Hour), change.Add(30*time.Hour))
			}
		}
	}
}

// watchClock expects an occurrence whenever the clock passes minute 20 or 50 of an hour for the first time.
func watchClock(t *testing.T, cron *workflow.Cron, from, to time.Time) {
	wall := func(at time.Time) time.Time {
		_, offset := at.Zone()
		return at.UTC().Add(time.Duration(offset) * time.Second)
	}
	for at, passed := from, wall(from); at.Before(to); {
		next := cron.Next(at)
		at = at.Add(5 * time.Minute)
		due := false
		for passed.Before(wall(at)) {
			passed = passed.Add(time.Minute)
			due = due || passed.Minute()%30 == 20
		}
		require.Equal(t, due, at.Equal(next), "at %s the next occurrence was %s", at, next)
	}
}
