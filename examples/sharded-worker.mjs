// Shares twelve shards among however many copies of this program run.
// Members hear of a change at slightly different times, so two may briefly work on one shard.
// Where that would do harm, also take a lock on each shard.
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';

const group = `${process.env.QUORATE_URL ?? 'http://127.0.0.1:7400'}/v1/groups/indexers`;
const shards = Array.from({ length: 12 }, (_, shard) => shard);
const me = randomUUID();

async function* events(method, body) {
  const sent = request(group, { method, headers: { accept: 'text/event-stream' } }).end(body);
  const [response] = await once(sent, 'response');
  if (response.statusCode !== 200) throw new Error(`the sidecar answered ${response.statusCode}`);
  let event;
  for await (const line of createInterface({ input: response })) {
    if (line.startsWith('event: ')) event = line.slice(7);
    if (line.startsWith('data: ')) yield { event, data: JSON.parse(line.slice(6)) };
  }
}

// Each shard goes to the member that scores highest for it, so few shards move when one comes or goes.
function ownerOf(shard, workers) {
  const score = (worker) => createHash('sha256').update(`${shard} ${worker}`).digest('hex');
  return workers.toSorted((a, b) => (score(a) < score(b) ? 1 : -1))[0];
}

// The membership lasts as long as this stream.
async function belong() {
  for await (const { event, data } of events('POST', JSON.stringify({ metadata: { worker: me } }))) {
    if (event === 'lost') console.error(data.detail);
  }
}

async function work() {
  for await (const { event, data } of events('GET')) {
    const workers = event === 'state' ? data.members.map(({ metadata }) => metadata.worker) : [];
    console.log('my shards:', JSON.stringify(shards.filter((shard) => ownerOf(shard, workers) === me)));
  }
}

// If either stream ends, so does the program. Kubernetes restarts it, and it joins again.
await Promise.race([belong(), work()]);
process.exit(1);
