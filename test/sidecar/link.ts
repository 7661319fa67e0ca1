import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';

/** A loopback relay to one node, which a test can cut, or make lose a reply. */
export class Link {
  /** While cut, bytes vanish in both directions, as in a partition. */
  cut = false;
  /** The next request that contains this text gets through, but its connection breaks before the reply does. */
  loseReplyTo: string | null = null;
  bytesFromNode = 0;
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer((client) => this.relay(client));

  private constructor(private readonly port: number) {}

  static async to(port: number) {
    const link = new Link(port);
    await once(link.server.listen(0, '127.0.0.1'), 'listening');
    return link;
  }

  get address() {
    return `127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** Breaks the current connections, and lets new ones through. */
  reset() {
    for (const socket of this.sockets) socket.destroy();
    this.cut = false;
  }

  close() {
    this.reset();
    this.server.close();
  }

  private relay(client: Socket) {
    const node = connect(this.port, '127.0.0.1');
    let doomedBy: string | null = null;
    for (const socket of [client, node]) {
      this.sockets.add(socket.setNoDelay());
      socket.on('error', () => null);
      socket.on('close', () => {
        this.sockets.delete(socket);
        client.destroy();
        node.destroy();
      });
    }
    client.on('data', (chunk) => {
      if (this.loseReplyTo !== null && chunk.includes(this.loseReplyTo)) {
        [doomedBy, this.loseReplyTo] = [this.loseReplyTo, null];
      }
      if (!this.cut) node.write(chunk);
    });
    node.on('data', (chunk) => {
      this.bytesFromNode += chunk.length;
      if (doomedBy !== null && chunk.includes(doomedBy)) client.destroy();
      else if (!this.cut) client.write(chunk);
    });
  }
}
