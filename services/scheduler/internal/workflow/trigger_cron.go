package workflow

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zone files.

	cron "github.com/netresearch/go-cron"

	"github.com/runmesh/runmesh/internal/jsontext"
)

// Cron starts a run at each time of a schedule.
type Cron struct {
	Expression string
	Timezone   string
	// Overlap is OverlapSkip or OverlapAllow.
	Overlap string
	// Input is each run's input, as JSON.
	Input string

	// schedule knows nothing of the zone: it is asked about wall clock readings, written as UTC.
	schedule cron.Schedule
	location *time.Location
}

// cronParser reads days as crontab does. Its search reaches the rarest day that can be written, a
// 29 February on one day of the week.
var cronParser = cron.MustNewParser(
	cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow |
		cron.Descriptor | cron.DomL | cron.DowOrDom | cron.StepWildcard | cron.LenientSteps,
).WithMaxSearchYears(41)

func parseSchedule(expression string) (cron.Schedule, error) {
	const form = `write MINUTE HOUR DAY MONTH WEEKDAY, like "30 2 * * mon-fri"`
	if strings.Contains(expression, "TZ=") {
		return nil, errors.New("give the time zone in the key timezone")
	}
	schedule, err := cronParser.Parse(strings.TrimSpace(expression))
	if err != nil {
		return nil, fmt.Errorf("%.200s; %s", err.Error(), form)
	}
	if _, ok := schedule.(*cron.SpecSchedule); !ok {
		return nil, errors.New("it names no times of day; " + form)
	}
	if schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("that day never comes")
	}
	return schedule, nil
}

// zonePattern keeps out the files that only some machines have, such as localtime and posix/….
var zonePattern = regexp.MustCompile(`^[A-Z][A-Za-z0-9_+/-]{1,63}$`)

// loadZone returns nil unless the name means the same on every machine.
func loadZone(name string) *time.Location {
	if name == "Local" || !zonePattern.MatchString(name) {
		return nil
	}
	location, _ := time.LoadLocation(name)
	return location
}

// ID is the same in every definition that has this trigger.
func (c *Cron) ID() string {
	sum := sha256.Sum256([]byte(jsontext.Of([]any{strings.Fields(c.Expression), c.Timezone, c.Input})))
	return hex.EncodeToString(sum[:16])
}

// Next returns the first occurrence after a time. An occurrence is the moment at which the zone's
// clocks first reach or pass a time of the schedule, so one that they repeat or skip comes once.
func (c *Cron) Next(after time.Time) time.Time {
	for wall := after.UTC().Add(c.offset(after)); ; {
		wall = c.schedule.Next(wall)
		if at := c.reached(wall); at.After(after) {
			return at
		}
	}
}

// reached returns the first moment at which the zone's clocks show wall or a later time.
func (c *Cron) reached(wall time.Time) time.Time {
	const day = 24 * time.Hour
	earlier, later := c.offset(wall.Add(-day)), c.offset(wall.Add(day))
	for _, offset := range []time.Duration{earlier, later} {
		if at := wall.Add(-offset); c.offset(at) == offset {
			return at
		}
	}
	jump, _ := wall.Add(-earlier).In(c.location).ZoneBounds()
	return jump.UTC()
}

func (c *Cron) offset(at time.Time) time.Duration {
	_, seconds := at.In(c.location).Zone()
	return time.Duration(seconds) * time.Second
}
