package dispatcher

import (
	"context"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/picketmesh/picket/bus"
	"github.com/picketmesh/picket/internal/enforcer"
	"github.com/picketmesh/picket/schema"
)

// metered is the bus, with a count of what is recorded on it.
type metered struct {
	*bus.Dispatcher
	jobs           *prometheus.CounterVec
	seconds        *prometheus.HistogramVec
	recordFailures prometheus.Counter
	rejections     *prometheus.CounterVec
	policyBroken   prometheus.Gauge

	// Anyone can send a bad request, so these must not be able to fill the ledger.
	recordRejections *rate.Limiter
	unrecorded       atomic.Int64
}

func newMetered(dispatch *bus.Dispatcher, registry prometheus.Registerer) *metered {
	metrics := promauto.With(registry)
	return &metered{
		Dispatcher: dispatch, recordRejections: rate.NewLimiter(10, 50),
		jobs: metrics.NewCounterVec(prometheus.CounterOpts{Name: "picket_jobs_total", Help: "Decisions."}, []string{"kind", "outcome", "phase"}),
		seconds: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name: "picket_job_seconds", Help: "Time from a request to its decision.", Buckets: prometheus.ExponentialBuckets(0.0005, 3, 12),
		}, []string{"kind"}),
		recordFailures: metrics.NewCounter(prometheus.CounterOpts{Name: "picket_record_failures_total", Help: "Records that the bus did not acknowledge."}),
		rejections: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "picket_rejected_requests_total", Help: "Requests that never became a job.",
		}, []string{"status"}),
		policyBroken: metrics.NewGauge(prometheus.GaugeOpts{Name: "picket_policy_broken", Help: "1 while the policy file has faults and an older version is in force."}),
	}
}

func (m *metered) Record(record *schema.Record) error {
	err := m.Dispatcher.Record(record)
	if job := record.Job; err != nil {
		m.recordFailures.Inc()
	} else if job != nil && job.Revision != schema.Started {
		m.jobs.WithLabelValues(string(job.Kind), string(job.Outcome), string(job.Phase)).Inc()
		m.seconds.WithLabelValues(string(job.Kind)).Observe(float64(job.DurationUS) / 1e6)
	}
	return err
}

func (m *metered) reject(rejected schema.RejectedRecord) {
	m.rejections.WithLabelValues(strconv.Itoa(rejected.Status)).Inc()
	if !m.recordRejections.Allow() {
		m.unrecorded.Add(1)
		return
	}
	now := time.Now()
	rejected.Time, rejected.ID, rejected.Skipped = now.UnixMicro(), schema.NewID(now).String(), m.unrecorded.Swap(0)
	go func() { _ = m.Record(&schema.Record{Rejected: &rejected}) }() // counted if it fails
}

// fleet reports on the workers and their queues when it is scraped.
type fleet struct {
	conn   *bus.Conn
	roster *bus.Roster
	door   *enforcer.Enforcer
}

var (
	depthMetric   = prometheus.NewDesc("picket_queue_depth", "Messages that wait for a pool's workers or are in their hands.", []string{"role", "pool"}, nil)
	workersMetric = prometheus.NewDesc("picket_workers", "Live worker processes.", []string{"role", "pool"}, nil)
	policyMetric  = prometheus.NewDesc("picket_policy_info", "The policy in force.", []string{"version"}, nil)
)

func (fleet) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- depthMetric
	descriptions <- workersMetric
	descriptions <- policyMetric
}

func (f fleet) Collect(metrics chan<- prometheus.Metric) {
	p := f.door.Policy()
	metrics <- prometheus.MustNewConstMetric(policyMetric, prometheus.GaugeValue, 1, p.Version)
	live := map[schema.Identity]map[string]bool{}
	for _, queue := range p.Queues() {
		live[queue.Identity] = map[string]bool{}
	}
	for _, worker := range f.roster.Workers() {
		if names := live[worker.Queue.Identity]; names != nil {
			names[worker.Name] = true
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	for identity, names := range live {
		metrics <- prometheus.MustNewConstMetric(workersMetric, prometheus.GaugeValue, float64(len(names)), string(identity.Role), identity.Pool)
		if depth, err := f.conn.Depth(ctx, identity); err == nil {
			metrics <- prometheus.MustNewConstMetric(depthMetric, prometheus.GaugeValue, float64(depth), string(identity.Role), identity.Pool)
		}
	}
}
