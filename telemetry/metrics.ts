import { collectDefaultMetrics, Counter, Gauge, Registry } from 'prom-client';

/** prom-client gives these gauges a counter's suffix, which `promtool check metrics` rejects. */
const MISNAMED = ['nodejs_active_handles_total', 'nodejs_active_requests_total', 'nodejs_active_resources_total'];

/** A registry that starts with the process's own metrics: CPU, memory, event loop lag. */
export function createRegistry(): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry, prefix: 'quorate_', eventLoopMonitoringPrecision: 100 });
  for (const name of MISNAMED) registry.removeSingleMetric(`quorate_${name}`);
  return registry;
}

/** A gauge read at scrape time, so that the code it describes needs no metrics library. */
export function exposeGauge(registry: Registry, name: string, help: string, read: () => number): void {
  new Gauge({
    name,
    help,
    registers: [registry],
    collect() {
      this.set(read());
    },
  });
}

/** As `exposeGauge`, for a number that only rises. */
export function exposeCounter(registry: Registry, name: string, help: string, read: () => number): void {
  new Counter({
    name,
    help,
    registers: [registry],
    collect() {
      this.reset();
      this.inc(read());
    },
  });
}
