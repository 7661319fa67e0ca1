import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { metric, type Program, quorate, reservePort } from './process.ts';
import { until } from './wait.ts';

interface CallOptions {
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export function readEvents(
  response: IncomingMessage,
  emit: (event: string, data: ReturnType<typeof JSON.parse>) => void,
) {
  let unread = '';
  response.on('error', () => null);
  response.setEncoding('utf8').on('data', (chunk) => {
    const blocks = (unread + chunk).split('\n\n');
    unread = blocks.pop()!;
    for (const block of blocks) {
      const [, event, data] = /^event: (.*)\ndata: (.*)$/s.exec(block) ?? [];
      if (event) emit(event, JSON.parse(data!));
    }
  });
}

/** The events of one server-sent stream, each with the time of its arrival. */
export class TestStream {
  readonly events: { event: string; data: ReturnType<typeof JSON.parse>; at: number }[] = [];
  ended = false;

  constructor(readonly response: IncomingMessage) {
    readEvents(response, (event, data) => this.events.push({ event, data, at: performance.now() }));
    response.on('close', () => (this.ended = true));
  }

  get latest() {
    return this.events.at(-1);
  }

  /** The first event of this type that matches, past or future. */
  seen(type: string, matches: (data: ReturnType<typeof JSON.parse>) => boolean = () => true) {
    const find = () => this.events.find(({ event, data }) => event === type && matches(data));
    return until(`the stream says ${type}`, find, { everyMs: 5 }).catch((cause) => {
      throw new Error(`no such ${type} after ${JSON.stringify(this.events.slice(-3)).slice(0, 2000)}`, { cause });
    });
  }

  close() {
    this.response.destroy();
  }
}

/** One real `quorate sidecar` process on loopback. */
export class TestSidecar {
  private constructor(
    readonly name: string,
    readonly port: number,
    readonly adminUrl: string,
    readonly program: Program,
  ) {}

  /** Resolves once it listens, whether or not it can reach the ensemble. */
  static async launch(name: string, ensemble: string, flags: string[] = [], env: Record<string, string> = {}) {
    const [port, admin] = [await reservePort(), `127.0.0.1:${await reservePort()}`];
    const listeners = ['--listen', `127.0.0.1:${port}`, '--admin-listen', admin];
    const program = quorate(['sidecar', '--name', name, '--ensemble', ensemble, ...listeners, ...flags], { env });
    const sidecar = new TestSidecar(name, port, `http://${admin}`, program);
    await sidecar.passes('healthz');
    return sidecar;
  }

  /** Resolves once it has a session. */
  static async start(name: string, ensemble: string, flags: string[] = [], env: Record<string, string> = {}) {
    const sidecar = await TestSidecar.launch(name, ensemble, flags, env);
    await sidecar.passes('readyz');
    return sidecar;
  }

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  /** A string or Buffer body is sent as it is, anything else as JSON. The path is sent as it is. */
  async call(method: string, path: string, body?: unknown, options?: CallOptions) {
    const response = await this.send(method, path, body, options);
    const { statusCode, headers } = response;
    const answer = await text(response);
    const json = headers['content-type']?.includes('json') && answer ? JSON.parse(answer) : undefined;
    return { status: statusCode!, headers, text: answer, body: json };
  }

  async get(path: string) {
    return (await this.call('GET', path)).body;
  }

  async stream(method: string, path: string, body?: unknown) {
    return new TestStream(await this.send(method, path, body, { headers: { accept: 'text/event-stream' } }));
  }

  metric(name: string) {
    return metric(this.adminUrl, name);
  }

  stop(signal?: NodeJS.Signals) {
    return this.program.stop(signal);
  }

  private async send(method: string, path: string, body: unknown, options?: CallOptions) {
    const sent = request({ host: '127.0.0.1', port: this.port, method, path, ...options });
    sent.end(body === undefined || typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
    const [response] = await once(sent, 'response');
    sent.on('error', () => null);
    return response as IncomingMessage;
  }

  private async passes(probe: string) {
    const passing = async () => (await fetch(`${this.adminUrl}/${probe}`)).ok;
    await until(`${this.name} passes /${probe}`, passing).catch(async (cause) => {
      await this.stop();
      throw new Error(`${this.name} does not pass /${probe}:\n${this.program.output}`, { cause });
    });
  }
}
