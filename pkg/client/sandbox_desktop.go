package client

import (
	"context"
	"image"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
)

// Desktop is the screen of a sandbox that was made with one. Points count pixels from its top left.
type Desktop struct {
	id     string
	client sandboxv1.DesktopServiceClient
}

// Desktop returns the sandbox's screen. It makes no call.
func (s DirectSandbox) Desktop() Desktop {
	return Desktop{s.ID, s.client.desktops}
}

// Describe returns the screen's size and the pointer's place.
func (d Desktop) Describe(ctx context.Context) (*sandboxv1.Desktop, error) {
	reply, err := d.client.GetDesktop(ctx, &sandboxv1.GetDesktopRequest{Id: d.id})
	return reply.GetDesktop(), err
}

// Screenshot returns a PNG.
func (d Desktop) Screenshot(ctx context.Context) ([]byte, error) {
	reply, err := d.client.TakeScreenshot(ctx, &sandboxv1.TakeScreenshotRequest{Id: d.id})
	return reply.GetPng(), err
}

// Click clicks a button one, two or three times.
func (d Desktop) Click(ctx context.Context, at image.Point, button sandboxv1.MouseButton, count int32) error {
	_, err := d.client.ClickMouse(ctx, &sandboxv1.ClickMouseRequest{Id: d.id, At: point(at), Button: button, Count: count})
	return err
}

// Move moves the pointer.
func (d Desktop) Move(ctx context.Context, to image.Point) error {
	_, err := d.client.MoveMouse(ctx, &sandboxv1.MoveMouseRequest{Id: d.id, To: point(to)})
	return err
}

// Drag moves the pointer with the left button held.
func (d Desktop) Drag(ctx context.Context, from, to image.Point) error {
	_, err := d.client.DragMouse(ctx, &sandboxv1.DragMouseRequest{Id: d.id, From: point(from), To: point(to)})
	return err
}

// Scroll turns the wheel by some notches.
func (d Desktop) Scroll(ctx context.Context, at image.Point, direction sandboxv1.ScrollDirection, notches int32) error {
	_, err := d.client.ScrollMouse(ctx, &sandboxv1.ScrollMouseRequest{Id: d.id, At: point(at), Direction: direction, Amount: notches})
	return err
}

// Type types text, in which a line break is Enter.
func (d Desktop) Type(ctx context.Context, text string) error {
	_, err := d.client.TypeText(ctx, &sandboxv1.TypeTextRequest{Id: d.id, Text: text})
	return err
}

// Press presses a key, or a combination like "ctrl+s".
func (d Desktop) Press(ctx context.Context, key string) error {
	_, err := d.client.PressKey(ctx, &sandboxv1.PressKeyRequest{Id: d.id, Key: key})
	return err
}

func point(p image.Point) *sandboxv1.Point {
	return &sandboxv1.Point{X: int32(p.X), Y: int32(p.Y)}
}
