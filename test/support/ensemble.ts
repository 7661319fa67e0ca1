import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseSize } from '../../cli/flags/sizes.ts';
import { callControl } from '../../client/control/control.ts';
import type { ControlRequest } from '../../protocol/control.ts';
import { systemClock } from '../../runtime/system.ts';
import { tcpDialer } from '../../runtime/tcp.ts';
import { metric, type Program, quorate, reservePort } from './process.ts';
import { until } from './wait.ts';

const host = '127.0.0.1';

/** One real `quorate node` process on loopback. */
export class TestNode {
  program!: Program;
  flags: string[] = [];
  env: Record<string, string> = {};

  constructor(
    readonly name: string,
    readonly dataDir: string,
    readonly ports: { client: number; peer: number; admin: number },
  ) {}

  static async reserve(name: string, folder: string) {
    const ports = { client: await reservePort(), peer: await reservePort(), admin: await reservePort() };
    return new TestNode(name, join(folder, name), ports);
  }

  get clientAddress() {
    return { host, port: this.ports.client };
  }

  get peerAddress() {
    return `${host}:${this.ports.peer}`;
  }

  get adminUrl() {
    return `http://${host}:${this.ports.admin}`;
  }

  get args() {
    const listeners = Object.entries(this.ports).flatMap(([kind, port]) => [`--${kind}-listen`, `${host}:${port}`]);
    return ['node', '--name', this.name, '--data-dir', this.dataDir, ...listeners, ...this.flags];
  }

  start() {
    this.program = quorate(this.args, { env: this.env });
  }

  kill() {
    return this.program.stop();
  }

  async ready() {
    await until(`${this.name} is ready`, async () => (await fetch(`${this.adminUrl}/readyz`)).ok).catch((cause) => {
      throw new Error(`${this.name} is not ready:\n${this.program.output}`, { cause });
    });
  }

  /** A new leader puts its limits in the log on its next tick, so a new ensemble is ready just before they apply. */
  async limitsInForce() {
    const valueOf = (flag: string) => this.flags.find((_, index) => this.flags[index - 1] === flag);
    const sessions = valueOf('--max-sessions');
    const treeSize = valueOf('--max-tree-size');
    if (sessions) {
      const limit = async () => (await this.control()).usage.ensemble.sessions.limit;
      await until(`${this.name} limits sessions`, async () => (await limit()) === Number(sessions));
    }
    if (treeSize) {
      const limit = () => this.metric('quorate_node_tree_limit_bytes');
      await until(`${this.name} limits the tree`, async () => (await limit()) === parseSize(treeSize));
    }
  }

  control(request: ControlRequest = { call: 'status' }) {
    return callControl({ clock: systemClock, dial: tcpDialer(null) }, { host, port: this.ports.peer }, request);
  }

  metric(name: string) {
    return metric(this.adminUrl, name);
  }
}

export class TestEnsemble {
  constructor(
    readonly nodes: TestNode[],
    readonly folder: string,
  ) {}

  static async start(size = 3, flags: string[] = [], env: Record<string, string> = {}) {
    const folder = mkdtempSync(join(tmpdir(), 'quorate-test-'));
    const ensemble = new TestEnsemble([], folder);
    const { nodes } = ensemble;
    for (let index = 0; index < size; index++) nodes.push(await TestNode.reserve(`m${index}`, folder));
    for (const node of nodes) {
      node.flags = ['--bootstrap', nodes.map((peer) => `${peer.name}=${peer.peerAddress}`).join(','), ...flags];
      node.env = env;
      node.start();
    }
    try {
      await ensemble.ready();
      await Promise.all(nodes.map((node) => node.limitsInForce()));
    } catch (error) {
      await ensemble.stop();
      throw error;
    }
    return ensemble;
  }

  get connectString() {
    return this.nodes.map((node) => `${host}:${node.ports.client}`).join(',');
  }

  get running() {
    return this.nodes.filter((node) => node.program.running);
  }

  async ready() {
    await Promise.all(this.running.map((node) => node.ready()));
  }

  leader() {
    const leads = async (node: TestNode) => {
      const { role, ready } = await node.control();
      if (role !== 'leader' || !ready) throw new Error(`${node.name} does not lead`);
      return node;
    };
    return until('a node leads', () => Promise.any(this.running.map(leads)));
  }

  /** A metric summed over the running nodes. */
  async metric(name: string) {
    const values = await Promise.all(this.running.map((node) => node.metric(name)));
    return values.reduce((sum, value) => sum + value, 0);
  }

  async stop() {
    await Promise.all(this.nodes.map((node) => node.kill()));
    rmSync(this.folder, { recursive: true, force: true });
  }
}
