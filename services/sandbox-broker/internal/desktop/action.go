package desktop

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"strings"
	"time"

	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
)

// Action is something to do with the mouse or the keyboard, which has been checked.
type Action struct {
	// steps has a line for each step of actScript. Its words are numbers and this package's own names.
	steps string
}

// actScript has no way to run what it reads, but as arguments of xdotool.
const actScript = `
while read -r step words; do
	case $step in
	keymap) echo "$words" | xkbcomp -w 0 - "$DISPLAY" ;;
	*) xdotool $step $words </dev/null ;;
	esac
done`

const releaseTimeout = 5 * time.Second

// Do carries the action out on a screen that is up, while no other is under way there.
func (a Action) Do(ctx context.Context, session *command.Session) error {
	return session.Alone(ctx, func() error {
		_, err := look(ctx, session, actScript, a.steps+"\n", 0)
		if err != nil {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
			defer cancel()
			_, _ = look(ctx, session, actScript, releaseAll(), 0)
		}
		return err
	})
}

// releaseAll lets go of what an action held when it was cut off. X ignores the release of what is up.
func releaseAll() string {
	const firstKeycode, lastKeycode = 9, 255
	var steps strings.Builder
	steps.WriteString("mouseup 1 mouseup 2 mouseup 3 keyup --delay 0")
	for keycode := firstKeycode; keycode <= lastKeycode; keycode++ {
		// One digit alone would be the key that types it.
		fmt.Fprintf(&steps, " %02d", keycode)
	}
	return steps.String() + "\n"
}

// Button is a button of the mouse, by X's number.
type Button int

// The buttons.
const (
	Left Button = iota + 1
	Middle
	Right
)

// wheel has the buttons that stand for a notch in each direction.
var wheel = map[string]Button{"up": 4, "down": 5, "left": 6, "right": 7}

const (
	mostClicks                  = 3
	defaultNotches, mostNotches = 3, 100
	// dragSteps make a drag look like a hand's, since programs take a jump for a click somewhere else.
	dragSteps = 10
)

// Move moves the pointer.
func Move(to image.Point) (Action, error) {
	if !to.In(image.Rect(0, 0, Width, Height)) {
		return Action{}, invalidf("(%d, %d) is off the screen, which is %dx%d: x goes from 0 to %d, and y from 0 to %d", to.X, to.Y, Width, Height, Width-1, Height-1)
	}
	return Action{fmt.Sprintf("mousemove %d %d", to.X, to.Y)}, nil
}

// Click clicks at a point, or at the pointer if that is nil. A count of 0 means 1.
func Click(at *image.Point, button Button, count int) (Action, error) {
	if count < 0 || count > mostClicks {
		return Action{}, invalidf("a click's count is 1, 2 or 3, not %d", count)
	}
	return press(at, button, cmp.Or(count, 1))
}

// Scroll turns the wheel at a point, or at the pointer if that is nil. An amount of 0 means a few notches.
func Scroll(at *image.Point, direction string, amount int) (Action, error) {
	switch {
	case wheel[direction] == 0:
		return Action{}, invalidf("a scroll's direction is up, down, left or right, not %.40q", direction)
	case amount < 0 || amount > mostNotches:
		return Action{}, invalidf("a scroll's amount is 1 to %d notches, not %d", mostNotches, amount)
	}
	return press(at, wheel[direction], cmp.Or(amount, defaultNotches))
}

func press(at *image.Point, button Button, times int) (action Action, err error) {
	if at != nil {
		action, err = Move(*at)
	}
	action.steps += fmt.Sprintf(" click --repeat %d --delay 20 %d", times, button)
	return action, err
}

// Drag moves the pointer with the left button held.
func Drag(from, to image.Point) (Action, error) {
	action, fromErr := Move(from)
	_, toErr := Move(to)
	action.steps += " mousedown 1"
	for i := range dragSteps {
		next := from.Add(to.Sub(from).Mul(i + 1).Div(dragSteps))
		action.steps += fmt.Sprintf(" sleep 0.02 mousemove %d %d", next.X, next.Y)
	}
	action.steps += " sleep 0.05 mouseup 1"
	return action, cmp.Or(fromErr, toErr)
}
