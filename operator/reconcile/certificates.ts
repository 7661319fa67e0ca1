import { CertificateRole } from '../../protocol/roles.ts';
import type { Credentials } from '../../runtime/credentials.ts';
import { authoritySecret, clientSecret, nodeSecret, peersHost, serviceHost } from '../ensemble/names.ts';
import type { Ensemble } from '../ensemble/schema.ts';
import { Kinds } from '../kubernetes/kinds.ts';
import { ownedBy } from '../manifests/metadata.ts';
import type { Identity } from '../pki/issue.ts';
import { type Authorities, expiresAt, renewAuthorities, renewCredentials } from '../pki/renewal.ts';
import { authoritiesData, authoritiesIn, clientData, credentialsData, leafIn } from '../pki/secrets.ts';
import type { OwnedObjects } from './owned.ts';

const OPERATOR: Identity = { commonName: 'operator', unit: CertificateRole.admin, hosts: [] };
const CLIENT: Identity = { commonName: 'client', hosts: [] };

export interface Certificates {
  readonly authorities: Authorities;
  /** The operator's own, for control calls. Its key is never stored. */
  readonly admin: Credentials;
  /** When the first of the stored certificates runs out. */
  readonly expiresAt: number;
}

/** Each ensemble has its own CA, so that one's credentials open no other. */
export async function ensureCertificates(
  ensemble: Ensemble,
  owned: OwnedObjects,
  admin: Credentials | null,
  now: number,
): Promise<Certificates> {
  const { name } = ensemble.metadata;
  const stored = await owned.find(Kinds.secret, authoritySecret(name));
  const authorities = await renewAuthorities(authoritiesIn(stored), now);
  const metadata = ownedBy(ensemble, authoritySecret(name));
  await owned.apply(Kinds.secret, { metadata, data: authoritiesData(authorities) }, stored);

  const ensureLeaf = async (secretName: string, identity: Identity): Promise<number> => {
    const live = await owned.find(Kinds.secret, secretName);
    const credentials = await renewCredentials(leafIn(live), authorities, identity, now);
    const data = identity === CLIENT ? clientData(credentials) : credentialsData(credentials);
    await owned.apply(Kinds.secret, { metadata: ownedBy(ensemble, secretName), type: 'kubernetes.io/tls', data }, live);
    return expiresAt(credentials);
  };
  const expiries = [
    await ensureLeaf(nodeSecret(name), nodeIdentity(ensemble)),
    await ensureLeaf(clientSecret(name), CLIENT),
  ];
  return {
    authorities,
    admin: await renewCredentials(admin, authorities, OPERATOR, now),
    expiresAt: Math.min(...expiries),
  };
}

function nodeIdentity({ metadata }: Ensemble): Identity {
  const { name, namespace } = metadata;
  const peers = peersHost(metadata);
  const hosts = [name, `${name}.${namespace}`, serviceHost(metadata), peers, `*.${peers}`, 'localhost'];
  return { commonName: 'node', unit: CertificateRole.node, hosts };
}
