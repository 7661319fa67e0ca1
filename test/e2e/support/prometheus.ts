import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Program, reservePort } from '../../support/process.ts';

/** A real Prometheus with one job for each path on `address`. */
export async function startPrometheus(address: string, paths: Record<string, string>) {
  const directory = mkdtempSync(join(tmpdir(), 'quorate-prometheus-'));
  const jobs = Object.entries(paths).map(([job, path]) => ({
    job_name: job,
    metrics_path: path,
    static_configs: [{ targets: [address] }],
  }));
  const configFile = join(directory, 'prometheus.yml');
  writeFileSync(configFile, JSON.stringify({ global: { scrape_interval: '2s' }, scrape_configs: jobs }));
  const listen = `127.0.0.1:${await reservePort()}`;
  const program = new Program('prometheus', [
    `--config.file=${configFile}`,
    `--storage.tsdb.path=${join(directory, 'data')}`,
    `--web.listen-address=${listen}`,
  ]);
  return {
    /** Resolves to the value for each job. */
    async query(expression: string) {
      const answer = await fetch(`http://${listen}/api/v1/query?query=${encodeURIComponent(expression)}`);
      const { data } = (await answer.json()) as { data: { result: { metric: { job: string }; value: string[] }[] } };
      return Object.fromEntries(data.result.map(({ metric, value }) => [metric.job, Number(value[1])]));
    },
    async stop() {
      await program.stop();
      rmSync(directory, { recursive: true });
    },
  };
}
