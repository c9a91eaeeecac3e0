package main

// The Temporal workers of one process.

import (
	"context"
	"log/slog"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	health "google.golang.org/grpc/health/grpc_health_v1"
)

var workerOptions = worker.Options{
	// A cancellation reaches an activity in the answer to a heartbeat.
	MaxHeartbeatThrottleInterval: heartbeatPeriod,
	// Time for an activity to hand its shard back.
	WorkerStopTimeout: 5 * time.Second,
}

// coordinate starts a worker for the workflows and the store's activities. The starter has one
// too, so that a campaign ends even if no machine is up.
func (s *session) coordinate() (worker.Worker, error) {
	coordinator := worker.New(s.temporal, s.queue, workerOptions)
	coordinator.RegisterWorkflow(RunCampaign)
	coordinator.RegisterWorkflow(RunPart)
	coordinator.RegisterActivity(s.store)
	return coordinator, coordinator.Start()
}

// work takes shards until ctx ends, but only while the machine's service is serving.
func (m *machine) work(ctx context.Context, temporal client.Client) error {
	for m.awaitHealth(ctx, true) {
		info, err := m.service.Info(ctx)
		if isRefusal(err) {
			return err
		} else if err != nil {
			continue
		}
		options := workerOptions
		options.DisableWorkflowWorker = true
		options.MaxConcurrentActivityExecutionSize = max(1, int(info.GetLimits().GetConcurrentRuns()))
		fatal := make(chan error, 1)
		serving, stop := context.WithCancel(ctx)
		options.OnFatalError = func(err error) {
			fatal <- err
			stop()
		}
		shards := worker.New(temporal, shardQueue(m.queue), options)
		shards.RegisterActivity(m)
		if err = shards.Start(); err == nil {
			slog.Info("taking shards", "slots", options.MaxConcurrentActivityExecutionSize)
			m.awaitHealth(serving, false)
			shards.Stop()
		}
		stop()
		if len(fatal) > 0 {
			err = <-fatal
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// awaitHealth returns true when the service's health is as wanted, and false when ctx ends.
func (m *machine) awaitHealth(ctx context.Context, wanted bool) bool {
	for warned := false; ctx.Err() == nil; {
		call, stop := context.WithTimeout(ctx, heartbeatTimeout)
		answer, err := health.NewHealthClient(m.service.Conn).Check(call, &health.HealthCheckRequest{})
		stop()
		if (answer.GetStatus() == health.HealthCheckResponse_SERVING) == wanted {
			return true
		}
		if wanted && !warned {
			warned = true
			slog.Warn("taking no shards until --server is serving", "error", err)
		}
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	return false
}
