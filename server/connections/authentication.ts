import type { Reader } from '../../protocol/reader.ts';
import { CertificateRole } from '../../protocol/roles.ts';
import type { Identity } from '../../protocol/zookeeper/acl.ts';
import type { Socket } from '../../runtime/environment.ts';
import { digestIdentity, SUPER_USER } from '../tree/access.ts';
import { TENANT_SCHEME } from '../tree/tenancy.ts';

// Identities are part of the replicated session, so every node pays for them.
const MAX_IDENTITIES = 16;
const MAX_IDENTITIES_LENGTH = 1024;
const MAX_CREDENTIAL_BYTES = 512;

/** Who a connection is before it has said anything. */
export function identitiesOf({ remoteHost, certificate }: Socket, superUsers: readonly Identity[] = []): Identity[] {
  const ip = { scheme: 'ip', id: remoteHost };
  if (!certificate) return [ip];
  const isTenant = certificate.units.includes(CertificateRole.tenant);
  const tenant = isTenant ? [{ scheme: TENANT_SCHEME, id: certificate.commonName }] : [];
  return [ip, ...withRank({ scheme: 'x509', id: certificate.subject }, superUsers), ...tenant];
}

/** The connection's identities after an auth request, or the reason why it fails. */
export function authenticate(
  identities: readonly Identity[],
  body: Reader,
  superUsers: readonly Identity[] = [],
): readonly Identity[] | string {
  body.int();
  const scheme = body.nullableString();
  const credential = body.nullableBuffer() ?? Buffer.alloc(0);
  if (scheme === 'ip' || scheme === 'x509') {
    return identities.some((known) => known.scheme === scheme) ? identities : 'it has shown no certificate';
  }
  if (scheme !== 'digest') return 'its auth scheme is not one of digest, ip and x509';
  if (credential.length > MAX_CREDENTIAL_BYTES) return `its credential is over ${MAX_CREDENTIAL_BYTES} bytes`;
  const added = digestIdentity(credential);
  if (identities.some((known) => known.scheme === scheme && known.id === added.id)) return identities;
  const all = [...identities, ...withRank(added, superUsers)];
  const length = all.reduce((sum, { id }) => sum + id.length, 0);
  if (all.length <= MAX_IDENTITIES && length <= MAX_IDENTITIES_LENGTH) return all;
  return `it has over ${MAX_IDENTITIES} identities, or over ${MAX_IDENTITIES_LENGTH} characters of them`;
}

/** The rank travels through the log with the other identities, so nodes whose flags differ still agree on outcomes. */
function withRank(identity: Identity, superUsers: readonly Identity[]): Identity[] {
  const isSuper = superUsers.some(({ scheme, id }) => scheme === identity.scheme && id === identity.id);
  return isSuper ? [identity, SUPER_USER] : [identity];
}
