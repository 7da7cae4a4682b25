package desktop

import (
	"cmp"
	"encoding/json"
	"errors"
	"image"
	"math"
)

// arguments are those of `computer`.
type arguments struct {
	action, direction, text, key string
	// A schema's integer may be written 1.0 or 1e3.
	x, y, toX, toY *float64
	amount         float64
}

func parseCall(text string) (work, error) {
	var a arguments
	if err := a.decode(text); err != nil {
		return nil, invalidf("the arguments do not fit the tool: %v", err)
	}
	switch a.action {
	case "screenshot":
		return screenshot, nil
	case "cursor_position":
		return cursorPosition, nil
	case "screen_size":
		return screenSize, nil
	}
	action, err := a.toAction()
	return action.work, err
}

// decode matches keys exactly. encoding/json would let "Text" stand in for the "text" that was checked
// by a schema, a hook or a person.
func (a *arguments) decode(text string) error {
	var given map[string]json.RawMessage
	err := json.Unmarshal([]byte(text), &given)
	fields := map[string]any{
		"action": &a.action, "direction": &a.direction, "text": &a.text, "key": &a.key,
		"x": &a.x, "y": &a.y, "to_x": &a.toX, "to_y": &a.toY, "amount": &a.amount,
	}
	for key, value := range given {
		if fields[key] == nil {
			// Passed over, a key such as "coordinate" would make a click land at the pointer.
			return invalidf("there is no argument %.40q; a place is given as x and y", key)
		}
		err = errors.Join(err, json.Unmarshal(value, fields[key]))
	}
	return err
}

func (a *arguments) toAction() (Action, error) {
	at, atErr := point(a.x, a.y, "x and y")
	to, toErr := point(a.toX, a.toY, "to_x and to_y")
	if err := cmp.Or(atErr, toErr); err != nil {
		return Action{}, err
	}
	switch a.action {
	case "left_click":
		return Click(at, Left, 1)
	case "right_click":
		return Click(at, Right, 1)
	case "middle_click":
		return Click(at, Middle, 1)
	case "double_click":
		return Click(at, Left, 2)
	case "move":
		if at == nil {
			return Action{}, invalidf("move needs x and y")
		}
		return Move(*at)
	case "drag":
		if at == nil || to == nil {
			return Action{}, invalidf("drag needs x and y, where it starts, and to_x and to_y")
		}
		return Drag(*at, *to)
	case "scroll":
		return Scroll(at, a.direction, whole(a.amount))
	case "type":
		return Type(a.text)
	case "key":
		// Models that learned another vendor's tool put the key in text.
		return Key(cmp.Or(a.key, a.text))
	default:
		return Action{}, invalidf("there is no action %.40q", a.action)
	}
}

func point(x, y *float64, names string) (at *image.Point, err error) {
	if x != nil && y != nil {
		at = &image.Point{X: whole(*x), Y: whole(*y)}
	} else if x != nil || y != nil {
		err = invalidf("give both %s", names)
	}
	return at, err
}

func whole(number float64) int {
	return int(min(max(number, math.MinInt32), math.MaxInt32))
}
