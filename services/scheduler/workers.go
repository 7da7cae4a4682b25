package scheduler

import "context"

func (s *service) addWorkers(context.Context) error {
	return nil
}
