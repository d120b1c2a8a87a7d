package functions

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/oar-relay/oar/internal/turn"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	metricMessages  = describe("oar_queue_messages", "Unfinished messages.", "state")
	metricQueueWait = describe("oar_queue_wait_seconds", "Time from a message's send to its first attempt.", "provider")
	metricTurnTime  = describe("oar_turn_duration_seconds", "Time of all the attempts of a turn that has ended.", "provider", "state")
	metricRetries   = describe("oar_retries_total", "Attempts that ended in a requeue.", "provider", "cause")
	metricWorkers   = describe("oar_workers", "Workers that are not known to be gone.", "pool")
	metricSlots     = describe("oar_worker_slots", "Turns that the workers can work on at once.", "pool")
	metricOwed      = describe("oar_notifications_owed", "Webhooks and pushes that are not yet sent.")
)

// serveMetrics reports the whole relay from the store, so every API process gives the same answer
// and a worker needs no listener.
func (a *API) serveMetrics(w http.ResponseWriter, r *http.Request) {
	metrics, err := a.readMetrics(r.Context())
	if err != nil {
		a.refuse(w, r, err)
		return
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(collected chan<- prometheus.Metric) {
		for _, metric := range metrics {
			collected <- metric
		}
	}))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (a *API) readMetrics(ctx context.Context) (metrics []prometheus.Metric, err error) {
	counts, err := a.Store.Counts(ctx)
	if err != nil {
		return nil, err
	}
	totals, err := a.Store.Metrics(ctx)
	if err != nil {
		return nil, err
	}
	relay, err := a.Store.Relay(ctx)
	if err != nil {
		return nil, err
	}
	gauge := func(desc *prometheus.Desc, value int, labels ...string) {
		metrics = append(metrics, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), labels...))
	}
	gauge(metricMessages, counts.Pending, "pending")
	gauge(metricMessages, counts.Processing, "processing")
	gauge(metricMessages, counts.Parked, "parked")
	gauge(metricOwed, totals.Owed)

	workers, slots := map[string]int{}, map[string]int{}
	for _, worker := range relay.Workers {
		workers[worker.Pool]++
		if !worker.Draining {
			slots[worker.Pool] += worker.Concurrency
		}
	}
	for pool := range workers {
		gauge(metricWorkers, workers[pool], pool)
		gauge(metricSlots, slots[pool], pool)
	}

	for series, h := range totals.QueueWait {
		metrics = append(metrics, prometheus.MustNewConstHistogram(metricQueueWait, h.Count, h.Sum, h.UpTo, series.Provider))
		// A counter that starts at 1 would hide the first retry from rate().
		for _, cause := range turn.Cause("").Values() {
			series.Label = string(cause)
			totals.Retries[series] += 0
		}
	}
	for series, h := range totals.TurnTime {
		metrics = append(metrics, prometheus.MustNewConstHistogram(metricTurnTime, h.Count, h.Sum, h.UpTo, series.Provider, series.Label))
	}
	for series, n := range totals.Retries {
		metrics = append(metrics, prometheus.MustNewConstMetric(metricRetries, prometheus.CounterValue, float64(n), series.Provider, series.Label))
	}
	return metrics, nil
}
