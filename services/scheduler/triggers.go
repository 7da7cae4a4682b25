package scheduler

import "context"

func (s *service) addTriggers(context.Context) error {
	return nil
}
