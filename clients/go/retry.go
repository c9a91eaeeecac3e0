package pgresidue

import (
	"context"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const retryPause = 200 * time.Millisecond

// call makes a unary RPC, again and again during an outage.
func call[Request, Response any](ctx context.Context, c *Client,
	method func(context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (Response, error) {
	for start := time.Now(); ; {
		response, err := method(ctx, request)
		if err == nil {
			c.hasAnswered.Store(true)
			return response, nil
		}
		if err := c.pauseForRetry(ctx, err, start); err != nil {
			return response, err
		}
	}
}

// pauseForRetry returns nil when a call that first failed at start should be made again, and
// otherwise the error to report.
func (c *Client) pauseForRetry(ctx context.Context, err error, start time.Time) error {
	if !isDropped(err) || !c.hasAnswered.Load() || time.Since(start) >= c.patience {
		return err
	}
	select {
	case <-time.After(retryPause):
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// isDropped says whether the connection failed, rather than the service refusing.
func isDropped(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.Canceled ||
		code == codes.Internal && strings.Contains(err.Error(), "RST_STREAM")
}
