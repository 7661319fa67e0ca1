import { X509Certificate } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { expiresAt, renewAuthorities, renewCredentials } from '../../../operator/pki/renewal.ts';
import { authoritiesData, authoritiesIn } from '../../../operator/pki/secrets.ts';
import type { Credentials } from '../../../runtime/credentials.ts';

const DAY = 86_400_000;
const START = Date.UTC(2030, 0, 1);
const node = { commonName: 'node', unit: 'quorate-node', hosts: ['coord.shop.svc', '*.coord-peers.shop.svc'] };

function trusts(verifier: Credentials, { cert }: Credentials, now: number) {
  const leaf = new X509Certificate(cert);
  const authorities = verifier.ca.split(/(?=-----BEGIN)/).map((pem) => new X509Certificate(pem));
  const isCurrent = ({ validFrom, validTo }: X509Certificate) =>
    Date.parse(validFrom) < now && now < Date.parse(validTo);
  return (
    isCurrent(leaf) && authorities.some((ca) => isCurrent(ca) && leaf.checkIssued(ca) && leaf.verify(ca.publicKey))
  );
}

test('only a certificate with host names can serve', async () => {
  const authorities = await renewAuthorities([], START);
  const server = new X509Certificate((await renewCredentials(null, authorities, node, START)).cert);
  const client = await renewCredentials(null, authorities, { commonName: 'client', hosts: [] }, START);
  expect(server.subject).toBe('OU=quorate-node\nCN=node');
  expect(server.checkHost('coord-6.coord-peers.shop.svc')).toBeDefined();
  expect([...new X509Certificate(client.cert).keyUsage]).toEqual(['1.3.6.1.5.5.7.3.2']);
});

test('over 15 years, a pod that has yet to reload and one that has always trust each other', async () => {
  let authorities = await renewAuthorities([], START);
  let current = await renewCredentials(null, authorities, node, START);
  const leaves = new Set<string>();
  const bundleSizes = [1];
  for (let now = START; now < START + 15 * 365 * DAY; now += 20 * DAY) {
    authorities = await renewAuthorities(authoritiesIn({ data: authoritiesData(authorities) }), now);
    const next = await renewCredentials(current, authorities, node, now);
    expect([trusts(current, next, now), trusts(next, current, now)]).toEqual([true, true]);
    if (authorities.length !== bundleSizes.at(-1)) bundleSizes.push(authorities.length);
    leaves.add(next.cert);
    current = next;
  }
  expect(bundleSizes).toEqual([1, 2, 1, 2]);
  expect(leaves.size).toBeLessThan(30);
});

test('everything that has expired is replaced', async () => {
  const old = await renewAuthorities([], START);
  const stale = await renewCredentials(null, old, node, START);
  const now = expiresAt(old[0]) + DAY;
  const fresh = await renewCredentials(stale, await renewAuthorities(old, now), node, now);
  expect(trusts(fresh, fresh, now)).toBe(true);
});

test('a certificate is kept unless it is damaged, foreign, or for someone else', async () => {
  const authorities = await renewAuthorities(authoritiesIn(null), START);
  const good = await renewCredentials(null, authorities, node, START);
  expect(await renewCredentials(good, authorities, node, START + DAY)).toEqual(good);

  const foreign = await renewCredentials(null, await renewAuthorities([], START), node, START);
  const otherRole = await renewCredentials(null, authorities, { ...node, unit: 'quorate-admin' }, START);
  const otherHosts = await renewCredentials(null, authorities, { ...node, hosts: ['other'] }, START);
  for (const bad of [foreign, otherRole, otherHosts, { ...good, key: foreign.key }, { ...good, cert: 'junk' }]) {
    expect((await renewCredentials(bad, authorities, node, START)).cert).not.toBe(bad.cert);
  }
});
