import { Coordinator } from '../../client/coordinator.ts';
import type { Environment } from '../../runtime/environment.ts';
import type { Recorder } from '../checkers/history.ts';
import { ClaimWorkload, CONTESTS } from '../sim/workloads/claims.ts';
import { inspectClaims } from '../sim/workloads/inspector.ts';
import { ZnodeWorkload } from '../sim/workloads/znodes.ts';
import { type Host, PORTS } from './host.ts';
import { httpSidecar } from './http-sidecar.ts';

const CLIENTS = 6;
const APPS_PER_SIDECAR = 4;

/** Starts the simulator's workloads against real processes. The result stops them, and then reads everything back. */
export function startTraffic(environment: Environment, recorder: Recorder, nodes: Host[], sidecars: Host[]) {
  const [working, inspecting] = [new AbortController(), new AbortController()];
  const servers = nodes.map(({ name, address }) => ({ name, address: { host: address, port: PORTS.client } }));
  const clients = Array.from({ length: CLIENTS }, (_, index) => {
    const options = { timeoutMs: 6000, patienceMs: 3000, folders: CLIENTS / 2, thinkMs: 100 };
    return new ZnodeWorkload(environment, recorder, { name: `c${index}`, servers: () => servers, ...options });
  });
  const apps = sidecars.flatMap((host) =>
    Array.from({ length: APPS_PER_SIDECAR }, (_, index) => {
      const options = { name: `${host.name}.${index}`, contests: CONTESTS, ttlsMs: [1000, 2000, 3000] };
      return new ClaimWorkload(environment, recorder, httpSidecar(`http://${host.at('api')}`), options);
    }),
  );
  const inspector = new Coordinator(environment, 'inspector', { servers: servers.map((it) => it.address), root: '' });
  const inspected = inspectClaims(inspector, recorder, { contests: CONTESTS, revoking: 0.01 }, inspecting.signal);
  const worked = Promise.all([...clients, ...apps].map((workload) => workload.run(working.signal)));

  return async () => {
    working.abort();
    await worked;
    inspecting.abort();
    await Promise.all([inspected, clients[0]!.audit()]);
    await inspector.close();
  };
}
