package pgresidue

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync/atomic"
	"time"

	pb "github.com/pgresidue/pgresidue/clients/go/pgresiduev1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// Client is a connection to a service. It is safe for concurrent use.
type Client struct {
	// Stub makes any RPC with the client's token, without retries.
	Stub pb.VerifierServiceClient
	// Conn also serves the standard health and reflection services.
	Conn *grpc.ClientConn

	patience    time.Duration
	hasAnswered atomic.Bool
}

// Close ends the connection, and no run.
func (c *Client) Close() error {
	c.hasAnswered.Store(false) // Calls in flight must not wait for it to come back.
	return c.Conn.Close()
}

// Submit queues a run. Repeating a requestID returns the first run; "" makes a random one.
func (c *Client) Submit(ctx context.Context, run *pb.Run, requestID string) (*pb.Run, error) {
	return call(ctx, c, c.Stub.CreateRun, &pb.CreateRunRequest{Run: run, RequestId: cmp.Or(requestID, rand.Text())})
}

// Run submits a run and waits for it. If the wait fails, as when ctx ends, it cancels the run.
func (c *Client) Run(ctx context.Context, run *pb.Run) (*pb.Run, error) {
	queued, err := c.Submit(ctx, run, "")
	if err != nil {
		return nil, err
	}
	ended, err := c.Wait(ctx, queued.Name)
	if err != nil {
		ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer stop()
		_, _ = c.Cancel(ctx, queued.Name) // The wait's error is the one to report.
	}
	return ended, err
}

// Wait returns the run once it has ended. The end of ctx leaves it running.
func (c *Client) Wait(ctx context.Context, name string) (*pb.Run, error) {
	for event, err := range c.Events(ctx, name, 0) {
		if err != nil || event.GetEnded() != nil {
			return event.GetEnded(), err
		}
	}
	return c.Get(ctx, name)
}

// Get returns a run as it now stands.
func (c *Client) Get(ctx context.Context, name string) (*pb.Run, error) {
	return call(ctx, c, c.Stub.GetRun, &pb.GetRunRequest{Name: name})
}

// Cancel asks a run to stop; Wait then returns what it had found.
func (c *Client) Cancel(ctx context.Context, name string) (*pb.Run, error) {
	return call(ctx, c, c.Stub.CancelRun, &pb.CancelRunRequest{Name: name})
}

// Delete removes a run that has ended.
func (c *Client) Delete(ctx context.Context, name string) error {
	_, err := call(ctx, c, c.Stub.DeleteRun, &pb.DeleteRunRequest{Name: name})
	return err
}

// Compare says how a run differs from an earlier one.
func (c *Client) Compare(ctx context.Context, baseRun, run string) (*pb.CompareRunsResponse, error) {
	return call(ctx, c, c.Stub.CompareRuns, &pb.CompareRunsRequest{BaseRun: baseRun, Run: run})
}

// Merge stores shards as one run. A request without an ID is sent with a random one.
func (c *Client) Merge(ctx context.Context, request *pb.MergeRunsRequest) (*pb.Run, error) {
	if request.GetRequestId() == "" {
		withID := &pb.MergeRunsRequest{RequestId: rand.Text()}
		proto.Merge(withID, request)
		request = withID
	}
	return call(ctx, c, c.Stub.MergeRuns, request)
}

// Info describes the service.
func (c *Client) Info(ctx context.Context) (*pb.ServerInfo, error) {
	return call(ctx, c, c.Stub.GetServerInfo, &pb.GetServerInfoRequest{})
}
