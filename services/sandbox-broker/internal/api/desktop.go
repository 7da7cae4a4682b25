package api

import (
	"context"
	"errors"
	"image"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	sandboxv1 "github.com/runmesh/runmesh/gen/go/runmesh/sandbox/v1"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/command"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/desktop"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/direct"
	"github.com/runmesh/runmesh/services/sandbox-broker/internal/driver"
)

// Desktops is the DesktopService.
type Desktops struct {
	sandboxv1.UnimplementedDesktopServiceServer

	Direct *direct.Sandboxes
}

var (
	buttons = map[sandboxv1.MouseButton]desktop.Button{
		sandboxv1.MouseButton_MOUSE_BUTTON_UNSPECIFIED: desktop.Left, sandboxv1.MouseButton_MOUSE_BUTTON_LEFT: desktop.Left,
		sandboxv1.MouseButton_MOUSE_BUTTON_MIDDLE: desktop.Middle, sandboxv1.MouseButton_MOUSE_BUTTON_RIGHT: desktop.Right,
	}
	directions = map[sandboxv1.ScrollDirection]string{
		sandboxv1.ScrollDirection_SCROLL_DIRECTION_UP: "up", sandboxv1.ScrollDirection_SCROLL_DIRECTION_DOWN: "down",
		sandboxv1.ScrollDirection_SCROLL_DIRECTION_LEFT: "left", sandboxv1.ScrollDirection_SCROLL_DIRECTION_RIGHT: "right",
	}
)

// GetDesktop implements the DesktopService.
func (d *Desktops) GetDesktop(ctx context.Context, request *sandboxv1.GetDesktopRequest) (*sandboxv1.GetDesktopResponse, error) {
	var state desktop.State
	err := d.use(ctx, named(ctx, request), func(session *command.Session) (err error) {
		state, err = desktop.Describe(ctx, session)
		return err
	})
	return &sandboxv1.GetDesktopResponse{Desktop: &sandboxv1.Desktop{
		Width: int32(state.Size.X), Height: int32(state.Size.Y), Cursor: &sandboxv1.Point{X: int32(state.Cursor.X), Y: int32(state.Cursor.Y)},
	}}, err
}

// TakeScreenshot implements the DesktopService.
func (d *Desktops) TakeScreenshot(ctx context.Context, request *sandboxv1.TakeScreenshotRequest) (*sandboxv1.TakeScreenshotResponse, error) {
	reply := &sandboxv1.TakeScreenshotResponse{}
	return reply, d.use(ctx, named(ctx, request), func(session *command.Session) (err error) {
		reply.Png, err = desktop.Screenshot(ctx, session)
		return err
	})
}

// ClickMouse implements the DesktopService.
func (d *Desktops) ClickMouse(ctx context.Context, request *sandboxv1.ClickMouseRequest) (*sandboxv1.ClickMouseResponse, error) {
	action, err := desktop.Click(point(request.GetAt()), buttons[request.GetButton()], int(request.GetCount()))
	return &sandboxv1.ClickMouseResponse{}, d.act(ctx, named(ctx, request), action, err)
}

// MoveMouse implements the DesktopService.
func (d *Desktops) MoveMouse(ctx context.Context, request *sandboxv1.MoveMouseRequest) (*sandboxv1.MoveMouseResponse, error) {
	action, err := desktop.Move(*point(request.GetTo()))
	return &sandboxv1.MoveMouseResponse{}, d.act(ctx, named(ctx, request), action, err)
}

// DragMouse implements the DesktopService.
func (d *Desktops) DragMouse(ctx context.Context, request *sandboxv1.DragMouseRequest) (*sandboxv1.DragMouseResponse, error) {
	action, err := desktop.Drag(*point(request.GetFrom()), *point(request.GetTo()))
	return &sandboxv1.DragMouseResponse{}, d.act(ctx, named(ctx, request), action, err)
}

// ScrollMouse implements the DesktopService.
func (d *Desktops) ScrollMouse(ctx context.Context, request *sandboxv1.ScrollMouseRequest) (*sandboxv1.ScrollMouseResponse, error) {
	action, err := desktop.Scroll(point(request.GetAt()), directions[request.GetDirection()], int(request.GetAmount()))
	return &sandboxv1.ScrollMouseResponse{}, d.act(ctx, named(ctx, request), action, err)
}

// TypeText implements the DesktopService.
func (d *Desktops) TypeText(ctx context.Context, request *sandboxv1.TypeTextRequest) (*sandboxv1.TypeTextResponse, error) {
	action, err := desktop.Type(request.GetText())
	return &sandboxv1.TypeTextResponse{}, d.act(ctx, named(ctx, request), action, err)
}

// PressKey implements the DesktopService.
func (d *Desktops) PressKey(ctx context.Context, request *sandboxv1.PressKeyRequest) (*sandboxv1.PressKeyResponse, error) {
	action, err := desktop.Key(request.GetKey())
	return &sandboxv1.PressKeyResponse{}, d.act(ctx, named(ctx, request), action, err)
}

func (d *Desktops) act(ctx context.Context, id driver.ID, action desktop.Action, invalid error) error {
	if invalid != nil {
		return status.Error(codes.InvalidArgument, invalid.Error())
	}
	return d.use(ctx, id, func(session *command.Session) error { return action.Do(ctx, session) })
}

func (d *Desktops) use(ctx context.Context, id driver.ID, work func(*command.Session) error) error {
	return d.Direct.Use(ctx, id, func(session *command.Session) error {
		if !session.HasDesktop() {
			return status.Error(codes.FailedPrecondition, "the sandbox has no screen; create one with desktop")
		}
		err := work(session)
		if errors.As(err, new(desktop.FailedError)) {
			return status.Error(codes.FailedPrecondition, err.Error())
		}
		return err
	})
}

func point(p *sandboxv1.Point) *image.Point {
	if p == nil {
		return nil
	}
	return &image.Point{X: int(p.GetX()), Y: int(p.GetY())}
}
